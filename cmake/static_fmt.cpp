// fmt's compiled part, for the tool to link statically: Debian ships it only as a shared library.

#include <fmt/format-inl.h>

namespace fmt::detail {

// The templates that its headers declare and do not define.
template dragonbox::decimal_fp<float> dragonbox::to_decimal(float) noexcept;
template dragonbox::decimal_fp<double> dragonbox::to_decimal(double) noexcept;
template thousands_sep_result<char> thousands_sep_impl(locale_ref);
template char decimal_point_impl(locale_ref);
template std::locale locale_ref::get() const;

}  // namespace fmt::detail
