#include "bindings/sessions.hpp"

#include <cstring>

#include "bindings/data.hpp"
#include "bindings/host.hpp"

namespace pineon {
namespace {

using Api = py::detail::npy_api;

// The usual call has plain dense arrays, and a small model takes less time than checking that in Python would.
bool is_usual(py::handle array) {
  return Py_TYPE(array.ptr()) == Api::get().PyArray_Type_ &&
         py::detail::check_flags(array.ptr(), Api::NPY_ARRAY_C_CONTIGUOUS_ | Api::NPY_ARRAY_ALIGNED_);
}

std::optional<DType> dtype_of(py::handle array) { return find_dtype(py::detail::array_proxy(array.ptr())->descr); }
char* data_of(py::handle array) { return py::detail::array_proxy(array.ptr())->data; }

bool overlap(py::handle a, py::handle b) {
  const auto end = [](py::handle array) { return data_of(array) + py::reinterpret_borrow<py::array>(array).nbytes(); };
  return std::max(data_of(a), data_of(b)) < std::min(end(a), end(b));
}

bool can_be_filled(py::handle array, std::span<const py::object> in_use) {
  return py::isinstance<py::array>(array) && dtype_of(array) &&
         py::detail::check_flags(array.ptr(), Api::NPY_ARRAY_C_CONTIGUOUS_ | Api::NPY_ARRAY_WRITEABLE_) &&
         std::ranges::none_of(in_use, [&](py::handle other) { return overlap(array, other); });
}

// A large block that nothing else refers to is handed over. A small one serves the next call.
py::object to_array(const Value& value) {
  constexpr Index kLargestCopied = 4096;
  const Index bytes = value.type.bytes();
  if (bytes > kLargestCopied && value.block.use_count() == 1)
    return array_at(value.type, value.data, value.block, true);
  py::array array = new_array(value.type.dtype, value.type.shape);
  if (bytes) std::memcpy(data_of(array), value.data, bytes);
  return array;
}

py::list layers_of(const Fitted& fitted) {
  const Program& program = *fitted.variant->program;
  const Sizes sizes(fitted.fit->slots);
  py::list layers;
  for (size_t n = 0; n < program.steps().size(); ++n) {
    const auto& [name, op, padding] = program.label_of(n);
    const Program::Step& step = program.steps()[n];
    layers.append(py::make_tuple(from_text(name), from_text(op), padding ? py::cast(sizes(*padding)) : py::none(),
                                 sizes(step.turns), OperatorHandle{fitted.fit->planned->operators[step.recipe]}));
  }
  return layers;
}

// Each way to call gives None, having changed nothing, if anything about the inputs is unusual or wrong.
class SessionHandle {
 public:
  SessionHandle(std::shared_ptr<Model> model, const Data& settings, std::shared_ptr<Workspaces> workspaces,
                py::object compiler)
      : session_(std::move(model), settings, std::move(workspaces)), compiler_(std::move(compiler)) {
    for (size_t n = 0; n < session_.ports().size(); ++n) {
      const Session::Port& port = session_.ports()[n];
      ports_[text(port.name)] = n;
      if (port.kind != Session::Port::Kind::required) continue;
      required_.push_back(n);
      if (!std::ranges::count(session_.cells(), port.name, &Session::Cell::input)) not_fed_back_.push_back(n);
    }
    for (Name name : session_.outputs()) outputs_.push_back(text(name));
  }

  Session& session() { return session_; }

  py::object run(py::handle inputs, py::handle out, py::handle ticket) {
    Session::Call call(session_);
    std::vector<py::object> held;  // another thread may change the dicts meanwhile
    if (!give_all(call, inputs, held) || !(out.is_none() || PyDict_CheckExact(out.ptr()))) return py::none();
    py::dict results;
    for (size_t n = 0; !out.is_none() && n < outputs_.size(); ++n) {
      const py::handle array = PyDict_GetItem(out.ptr(), outputs_[n].ptr());
      if (!array || results.contains(outputs_[n])) continue;
      results[outputs_[n]] = array;
      if (!can_be_filled(array, held)) {
        call.fill(n, DType::u8, {}, nullptr);
        continue;
      }
      call.fill(n, *dtype_of(array), shape_of(array), data_of(array));
      held.push_back(py::reinterpret_borrow<py::object>(array));
    }
    if (!out.is_none() && PyDict_GET_SIZE(results.ptr()) != PyDict_GET_SIZE(out.ptr())) return py::none();
    finish(call, ticket);
    if (results.size() == outputs_.size()) return results;
    py::dict in_order;
    for (size_t n = 0; n < outputs_.size(); ++n) {
      const py::handle filled = PyDict_GetItem(results.ptr(), outputs_[n].ptr());
      in_order[outputs_[n]] = filled ? py::reinterpret_borrow<py::object>(filled) : to_array(call.output(n));
    }
    return in_order;
  }

  py::object run_in_order(const py::tuple& inputs, py::handle ticket) {
    const std::vector<size_t>& ports = inputs.size() == required_.size() ? required_ : not_fed_back_;
    if (inputs.size() != ports.size()) return py::none();
    Session::Call call(session_);
    for (size_t n = 0; n < ports.size(); ++n)
      if (!give(call, ports[n], PyTuple_GET_ITEM(inputs.ptr(), n))) return py::none();
    if (!call.is_complete()) return py::none();
    finish(call, ticket);
    if (outputs_.size() == 1) return to_array(call.output(0));
    py::tuple results(outputs_.size());
    for (size_t n = 0; n < outputs_.size(); ++n) results[n] = to_array(call.output(n));
    return results;
  }

  // For a session whose tensors are flat bytes, and whose one output is then like `model`.
  py::object run_on_bytes(const py::tuple& inputs, py::object out, const py::array& model) {
    if (out.is_none()) {
      out = new_array(*dtype_of(model), shape_of(model));
    } else if (!is_usual(out) || !can_be_filled(out, {}) || dtype_of(out) != dtype_of(model) ||
               !std::ranges::equal(shape_of(out), shape_of(model))) {
      return py::none();
    }
    Session::Call call(session_);
    for (size_t n = 0; n < inputs.size(); ++n) {
      const py::handle x = PyTuple_GET_ITEM(inputs.ptr(), n);
      if (!is_usual(x) || overlap(x, out)) return py::none();
      const Index bytes = py::reinterpret_borrow<py::array>(x).nbytes();
      call.give(n, DType::u8, {&bytes, 1}, data_of(x));
    }
    const Index bytes = model.nbytes();
    call.fill(0, DType::u8, {&bytes, 1}, data_of(out));
    hosted([&](Host& host) { call.run(host); });
    return out;
  }

  py::object profile(py::handle inputs) {
    Session::Call call(session_);
    std::vector<py::object> held;
    if (!give_all(call, inputs, held)) return py::none();
    std::vector<Fitted> timings;
    hosted([&](Host& host) { call.run(host, &timings); });
    py::list programs;
    for (const Fitted& each : timings) {
      const std::vector<Range>& covers = each.fit->planned->schedule.covers;
      py::list steps;
      for (size_t n = 0; n < each.seconds.size(); ++n)
        steps.append(py::make_tuple(covers[n].begin, covers[n].end, each.seconds[n]));
      programs.append(py::make_tuple(layers_of(each), steps));
    }
    return programs;
  }

  Fitted fit(const py::dict& shapes) {
    Session::Call call(session_);
    for (auto [name, shape] : shapes) {
      const auto port = ports_[name].cast<size_t>();
      require(call.give(port, session_.ports()[port].dtype, to_vector<Index>(shape), nullptr), "a shape does not fit");
    }
    Fitted first;
    hosted([&](Host& host) { first = call.fit(host); });
    return first;
  }

  py::dict output_types(const Fitted& fitted) {
    py::dict types;
    for (size_t n = 0; n < fitted.fit->outputs.size(); ++n)
      if (const Variant::Output& output = fitted.variant->outputs[n]; !output.is_trimmed)
        types[text(output.name)] = from_type(fitted.fit->outputs[n]);
    return types;
  }

  void undo(py::handle ticket) {
    if (ticket.is(ticket_)) session_.undo(commit_);
  }

  py::dict state() {
    py::dict arrays;
    for (size_t n = 0; n < session_.cells().size(); ++n)
      if (const Value value = session_.cell(n); value.is_set)
        arrays[text(session_.cells()[n].input)] = array_at(value.type, value.data, value.block, false);
    return arrays;
  }

  void set_state(const py::dict& arrays) {
    for (size_t n = 0; n < session_.cells().size(); ++n) {
      const py::str name = text(session_.cells()[n].input);
      if (!arrays.contains(name)) continue;
      const py::array array = dense(arrays[name]);
      session_.set_cell(
          n, Value::copy_of({to_dtype(array.dtype()), {array.shape(), array.shape() + array.ndim()}}, array.data()));
    }
  }

 private:
  py::str text(Name name) {
    auto lock = lock_models();
    const std::string copy = session_.model().text(name);
    lock.unlock();  // Python may run anything as it allocates
    return from_text(copy);
  }

  bool give(Session::Call& call, size_t port, py::handle array) {
    if (session_.ports()[port].kind == Session::Port::Kind::unused) return true;
    const std::optional<DType> dtype = is_usual(array) ? dtype_of(array) : std::nullopt;
    return dtype && call.give(port, *dtype, shape_of(array), data_of(array));
  }

  bool give_all(Session::Call& call, py::handle inputs, std::vector<py::object>& held) {
    if (!PyDict_CheckExact(inputs.ptr())) return false;
    for (auto [name, array] : py::reinterpret_borrow<py::dict>(inputs)) {
      const py::handle port = PyDict_GetItem(ports_.ptr(), name.ptr());
      if (!port || !give(call, PyLong_AsSize_t(port.ptr()), array)) return false;
      if (is_usual(array)) held.push_back(py::reinterpret_borrow<py::object>(array));
    }
    return call.is_complete();
  }

  template <class Work>
  void hosted(Work work) {
    try {
      PythonHost host(compiler_);
      work(host);
      if (!host.has_compiled()) return;
    } catch (const Interrupted&) {
      throw py::error_already_set();
    } catch (const std::logic_error& error) {  // a program from a cache may say anything
      DataWriter details;
      throw RunError(error.what(), details.list(2).text("malformed").text(error.what()).finish());
    }
    compiler_.attr("finish")();
  }

  void finish(Session::Call& call, py::handle ticket) {
    uint64_t commit = 0;
    const auto keep_ticket = [&] {
      if (commit) commit_ = commit, ticket_ = py::reinterpret_borrow<py::object>(ticket);
    };
    try {
      hosted([&](Host& host) { commit = call.run(host); });
    } catch (const std::exception&) {
      keep_ticket();
      throw;
    }
    keep_ticket();
  }

  Session session_;
  py::object compiler_;
  py::dict ports_;
  std::vector<size_t> required_, not_fed_back_;
  std::vector<py::str> outputs_;
  py::object ticket_;  // of the last call that changed the state
  uint64_t commit_ = 0;
};

std::shared_ptr<Model> new_model(int64_t threads, const std::array<double, 4>& usage, int64_t turns, const Data* data) {
  const Limits limits{{usage[0], usage[1], usage[2], usage[3]}, turns};
  const int count = std::min<int64_t>(threads, INT_MAX);
  return data ? std::make_shared<Model>(*data, count, limits) : std::make_shared<Model>(count, limits);
}

}  // namespace

Session& session_of(py::handle session) { return session.cast<SessionHandle&>().session(); }

void define_sessions(py::module_& m) {
  static const py::handle error_type = py::exception<RunError>(m, "RunError").release();
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const RunError& met) {
      py::set_error(error_type, from_data(met.details));
    }
  });

  py::class_<Workspaces, std::shared_ptr<Workspaces>>(m, "Workspaces", py::module_local())
      .def(py::init())
      .def_property_readonly("bytes", &Workspaces::bytes);

  py::class_<Model, std::shared_ptr<Model>>(m, "Model", py::module_local())
      .def(py::init(&new_model))
      .def("data", &Model::data);

  py::class_<Fitted>(m, "Fitted", py::module_local())
      .def("layers", layers_of)
      .def_property_readonly("workspace_bytes", [](const Fitted& each) { return each.fit->plan->workspace_bytes(); })
      .def_property_readonly("is_whole", [](const Fitted& each) { return each.variant->parts.empty(); });

  py::class_<SessionHandle>(m, "Session", py::module_local())
      .def(py::init<std::shared_ptr<Model>, const Data&, std::shared_ptr<Workspaces>, py::object>())
      .def("run", &SessionHandle::run)
      .def("run_in_order", &SessionHandle::run_in_order)
      .def("run_on_bytes", &SessionHandle::run_on_bytes)
      .def("profile", &SessionHandle::profile)
      .def("fit", &SessionHandle::fit)
      .def("output_types", &SessionHandle::output_types)
      .def("undo", &SessionHandle::undo)
      .def("state", &SessionHandle::state)
      .def("set_state", &SessionHandle::set_state)
      .def("copy", [](const SessionHandle& h) { return std::make_unique<SessionHandle>(h); })
      .def("reset", [](SessionHandle& h) { h.session().reset(); })
      .def("seed", [](SessionHandle& h, uint64_t key, bool advances) { h.session().seed(key, advances); })
      .def_property_readonly("arena_bytes", [](SessionHandle& h) { return h.session().workspaces()->bytes(); });
}

}  // namespace pineon
