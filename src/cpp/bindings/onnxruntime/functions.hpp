// ONNX Runtime's C interface is one table of functions. Those that we serve are listed here by name, and
// `compat/onnxruntime/_c_table.py` puts them in its order.
#pragma once
#include <string>
#include <type_traits>
#include <vector>

namespace pineon::ort {

enum class Code : int { fail = 1, invalid_argument = 2, not_implemented = 9 };

// A function that fails throws one, and its caller is given a copy.
struct Status {
  Code code;
  std::string message;
};

[[noreturn]] void refuse(const std::string& message, Code code = Code::invalid_argument);

class Functions {
 public:
  struct Row {
    const char* name;
    void* address;
  };

  // One that returns a status. A reference stands for a pointer that must not be null.
  template <class Lambda>
  void add(const char* name, Lambda) {
    add_plain(name, guarded<Lambda>(&Lambda::operator()));
  }

  template <class Result, class... Arguments>
  void add_plain(const char* name, Result (*function)(Arguments...)) {
    add_row({name, reinterpret_cast<void*>(function)});
  }

  template <class Object>
  void add_release(const char* name) {
    add_plain(name, +[](Object* object) { delete object; });
  }

  // One that succeeds and changes nothing. In every ABI that we build for, a function may leave its arguments unread.
  void add_idle(const char* name);

  std::vector<Row> rows;

 private:
  template <class T>
  using Passed = std::conditional_t<std::is_reference_v<T>, std::remove_reference_t<T>*, T>;

  template <class T>
  static T received(Passed<T> argument) {
    if constexpr (std::is_reference_v<T>) {
      if (!argument) refuse_null();
      return *argument;
    } else {
      return argument;
    }
  }

  template <class Lambda, class... Arguments>
  static auto guarded(void (Lambda::*)(Arguments...) const) {
    return +[](Passed<Arguments>... arguments) -> Status* {
      try {
        Lambda()(received<Arguments>(arguments)...);
        return nullptr;
      } catch (...) {
        return status_of_exception();
      }
    };
  }

  void add_row(Row row);
  [[noreturn]] static void refuse_null();
  static Status* status_of_exception() noexcept;
};

void add_statuses(Functions& functions);
void add_memory(Functions& functions);
void add_tensors(Functions& functions);
void add_options(Functions& functions);
void add_sessions(Functions& functions);
void add_metadata(Functions& functions);
void add_io_binding(Functions& functions);

std::vector<Functions::Row> served_functions();

}  // namespace pineon::ort
