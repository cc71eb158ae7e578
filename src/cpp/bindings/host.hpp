// Python as the host of a run.
#pragma once
#include "bindings/conversions.hpp"
#include "pineon/session.hpp"

namespace pineon {

// A host that compiles with a Python object. Its subclasses differ in how they come by the GIL.
class CompilingHost : public Host {
 public:
  // If so, the compiler's `finish` is due once the run has ended.
  bool has_compiled() const { return has_compiled_; }

 protected:
  // The GIL must be held.
  std::optional<Data> compile_with(py::handle compiler, const Request& request);

 private:
  bool has_compiled_ = false;
};

// At exit, Python ends a daemon thread by unwinding it from wherever it next takes the GIL. Our callers' destructors
// would then touch Python objects without it, so the thread waits for the process to end.
[[noreturn]] void wait_for_exit();

// Lets go of the GIL for as long as it lives, and takes it again to compile, or to look for Ctrl-C.
// When it has interrupted a run, Python's exception is set.
class PythonHost final : public CompilingHost {
 public:
  explicit PythonHost(py::handle compiler) : compiler_(compiler), state_(PyEval_SaveThread()) {}
  PythonHost(const PythonHost&) = delete;
  ~PythonHost() override { take_gil(); }

  std::optional<Data> compile(const Request& request) override;
  bool interrupted() override;

 private:
  void take_gil();

  const py::handle compiler_;
  PyThreadState* state_;
};

}  // namespace pineon
