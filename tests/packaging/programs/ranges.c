/* Uses ROCTx through whichever of its two headers HEADER names. Valid as C and as C++. */
#include HEADER
#include <stdio.h>

int main(void) {
  int outer = roctxRangePush("outer");
  int inner = roctxRangePushA("inner");
  roctxMark("mark");
  roctxRangeStop(roctxRangeStart("loose"));
  int first = roctxRangePop();
  int second = roctxRangePop();
  printf("ROCTx %d: %d %d %d %d\n", ROCTX_VERSION_MAJOR, outer, inner, first, second);
}
