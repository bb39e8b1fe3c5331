/* The printing of arguments that HIP's hipApiString relies on.
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_ROCTRACER_HIP_OSTREAM_OPS_H
#define WAVESCOPE_ROCTRACER_HIP_OSTREAM_OPS_H

#include <hip/hip_runtime.h>

#ifdef __cplusplus
#include "../wavescope/show.hpp"

namespace wavescope {
/* A template, so that no number is converted to a dim3 on its way here. */
template <typename T>
typename std::enable_if<std::is_same<T, dim3>::value>::type print(std::ostream &out, const T &size, Best) {
    out << "{z=" << size.z << ", y=" << size.y << ", x=" << size.x << '}';
}
} // namespace wavescope

namespace roctracer { namespace hip_support { namespace detail {
template <typename T> std::ostream &operator<<(std::ostream &out, const T &value) {
    return wavescope::operator<<(out, wavescope::show(value));
}
}}} // namespace roctracer::hip_support::detail

/* An earlier HIP streams its structs directly. By way of a conversion, this is the last choice. */
#if HIP_PROF_HIP_API_STRING && HIP_VERSION < 50400000
namespace wavescope {
struct AnyStruct {
    template <typename T, typename = typename std::enable_if<!std::is_scalar<T>::value>::type>
    AnyStruct(const T &value)
        : value(&value), write([](std::ostream &out, const void *at) { print(out, *(const T *)at, Best()); }) {}
    const void *value;
    void (*write)(std::ostream &, const void *);
};
} // namespace wavescope

inline std::ostream &operator<<(std::ostream &out, wavescope::AnyStruct any) {
    any.write(out, any.value);
    return out;
}
#endif
#endif

#endif
