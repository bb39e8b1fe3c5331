// The names of all tracing kinds and their operations, in one table. Needs C++17.
//
//     auto names = rocprofiler::sdk::get_buffer_tracing_names();
//     names.at(record->kind, record->operation);    // or names[record->kind][record->operation]
#pragma once
#include <rocprofiler-sdk/buffer_tracing.h>
#include <rocprofiler-sdk/callback_tracing.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace rocprofiler::sdk {
namespace utility {

/// One kind's name, and its operations' names by number. `Text` is `std::string_view`,
/// `std::string` or `const char *`.
template <typename Kind, typename Text = std::string_view>
struct name_info_impl {
    using return_type = std::conditional_t<std::is_class_v<Text> && !std::is_trivially_copyable_v<Text>,
                                           const Text&, Text>;

    Kind value{};
    Text name{};
    std::vector<Text> operations;

    return_type operator()() const { return name; }
    return_type operator()(size_t operation) const { return operations.at(operation); }
    return_type operator[](size_t operation) const { return operations.at(operation); }

    /// Each operation's number and name.
    auto items() const {
        std::vector<std::pair<rocprofiler_tracing_operation_t, const Text*>> all;
        for (const Text& text : operations) all.emplace_back(all.size(), &text);
        return all;
    }
};

/// Every kind, by number.
template <typename Kind, typename Text = std::string_view>
class name_info {
public:
    using value_type = name_info_impl<Kind, Text>;
    using return_type = typename value_type::return_type;

    void emplace(Kind kind, const char* name) { grow(kind).name = name; }

    void emplace(Kind kind, rocprofiler_tracing_operation_t operation, const char* name) {
        auto& names = grow(kind).operations;
        if (names.size() <= size_t(operation)) names.resize(operation + 1);
        names[operation] = name;
    }

    return_type at(Kind kind) const { return kinds_.at(kind)(); }
    return_type at(Kind kind, rocprofiler_tracing_operation_t operation) const {
        return kinds_.at(kind)[operation];
    }

    value_type& operator[](size_t kind) { return kinds_.at(kind); }
    const value_type& operator[](size_t kind) const { return kinds_.at(kind); }

    auto items() const {
        std::vector<const value_type*> all;
        for (const value_type& kind : kinds_) all.push_back(&kind);
        return all;
    }

    size_t size() const { return kinds_.size(); }
    auto begin() { return kinds_.begin(); }
    auto begin() const { return kinds_.begin(); }
    auto end() { return kinds_.end(); }
    auto end() const { return kinds_.end(); }

private:
    value_type& grow(Kind kind) {
        while (kinds_.size() <= size_t(kind)) kinds_.push_back({Kind(kinds_.size()), {}, {}});
        return kinds_[kind];
    }

    std::vector<value_type> kinds_;
};

/// Asks the library for names until it has no more.
template <typename Text, typename Kind>
name_info<Kind, Text> collect_names(
    Kind end,
    rocprofiler_status_t (*kind_name)(Kind, const char**, uint64_t*),
    rocprofiler_status_t (*operation_name)(Kind, rocprofiler_tracing_operation_t, const char**, uint64_t*)) {
    name_info<Kind, Text> names;
    const char* name = nullptr;
    for (int number = 0; number < int(end); number++) {
        const Kind kind = Kind(number);
        if (kind_name(kind, &name, nullptr) != ROCPROFILER_STATUS_SUCCESS) continue;
        names.emplace(kind, name);
        for (int operation = 0; operation_name(kind, operation, &name, nullptr) == ROCPROFILER_STATUS_SUCCESS;
             operation++)
            names.emplace(kind, operation, name);
    }
    return names;
}

}  // namespace utility

template <typename Text = std::string_view>
using callback_name_info_t = utility::name_info<rocprofiler_callback_tracing_kind_t, Text>;
template <typename Text = std::string_view>
using buffer_name_info_t = utility::name_info<rocprofiler_buffer_tracing_kind_t, Text>;
using callback_name_info = callback_name_info_t<>;
using buffer_name_info = buffer_name_info_t<>;

template <typename Text = std::string_view>
callback_name_info_t<Text> get_callback_tracing_names() {
    return utility::collect_names<Text>(ROCPROFILER_CALLBACK_TRACING_LAST,
                                        rocprofiler_query_callback_tracing_kind_name,
                                        rocprofiler_query_callback_tracing_kind_operation_name);
}

template <typename Text = std::string_view>
buffer_name_info_t<Text> get_buffer_tracing_names() {
    return utility::collect_names<Text>(ROCPROFILER_BUFFER_TRACING_LAST,
                                        rocprofiler_query_buffer_tracing_kind_name,
                                        rocprofiler_query_buffer_tracing_kind_operation_name);
}

}  // namespace rocprofiler::sdk
