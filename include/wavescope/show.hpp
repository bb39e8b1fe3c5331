/* Prints any argument of a runtime's function: out << wavescope::show(value).
 * SPDX-License-Identifier: MIT */
#ifndef WAVESCOPE_WAVESCOPE_SHOW_HPP
#define WAVESCOPE_WAVESCOPE_SHOW_HPP

#include <iostream>
#include <type_traits>

namespace wavescope {

/* The first overload that suits a type is chosen. */
struct Worst {};
struct Fair : Worst {};
struct Best : Fair {};

inline void print(std::ostream &out, const char *text, Best) { out << (text ? text : "NULL"); }

/* What any other pointer points at may not have been written yet. */
template <typename T>
typename std::enable_if<std::is_pointer<T>::value>::type print(std::ostream &out, const T &address, Fair) {
    out << (const void *)address;
}

template <typename T> auto print(std::ostream &out, const T &object, Fair) -> decltype(void(out << +object.handle)) {
    out << "{handle=" << +object.handle << '}';
}

template <typename T>
typename std::enable_if<std::is_arithmetic<T>::value || std::is_enum<T>::value>::type
print(std::ostream &out, const T &number, Fair) {
    out << +number;
}

template <typename T> void print(std::ostream &out, const T &, Worst) { out << "{...}"; }

template <typename T> struct Shown { const T &value; };

template <typename T> Shown<T> show(const T &value) { return Shown<T>{value}; }

template <typename T> std::ostream &operator<<(std::ostream &out, Shown<T> shown) {
    print(out, shown.value, Best());
    return out;
}

} // namespace wavescope

#endif
