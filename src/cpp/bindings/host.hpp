// Python as the host of a run.
#pragma once
#include "bindings/conversions.hpp"
#include "pineon/session.hpp"

namespace pineon {

// The GIL must be held.
std::optional<Data> compile_in_python(py::handle compiler, const Request& request);

// At exit, Python ends a daemon thread by unwinding it from wherever it next takes the GIL. Our callers' destructors
// would then touch Python objects without it, so the thread waits for the process to end.
[[noreturn]] void wait_for_exit();

// Lets go of the GIL for as long as it lives, and takes it again to compile, or to look for Ctrl-C.
// When it has interrupted a run, Python's exception is set.
class PythonHost final : public Host {
 public:
  explicit PythonHost(py::handle compiler) : compiler_(compiler), state_(PyEval_SaveThread()) {}
  PythonHost(const PythonHost&) = delete;
  ~PythonHost() override { take_gil(); }

  std::optional<Data> compile(const Request& request) override;
  bool interrupted() override;

  bool has_compiled() const { return has_compiled_; }

 private:
  void take_gil();

  const py::handle compiler_;
  PyThreadState* state_;
  bool has_compiled_ = false;
};

}  // namespace pineon
