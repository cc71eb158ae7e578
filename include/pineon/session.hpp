// One stream of calls to a model, with all that lasts from one to the next. It is the only way to run a model.
#pragma once
#include "pineon/model.hpp"

namespace pineon {

// A part has no program for the tensors at hand.
struct Request {
  std::string_view root;  // its key
  // The way to the part: for each variant that has run, its note, and the number of the part that came next.
  std::vector<std::pair<const Data*, size_t>> path;
  std::vector<std::pair<std::string, const Value*>> values;  // their `data` is null if only types were given
};

// What a run may ask of its caller, on the caller's thread. With this one, only what is compiled already can run.
struct Host {
  // A variant, or nothing to decline a root that slides.
  virtual std::optional<Data> compile(const Request&) { throw std::runtime_error("this call has not been compiled"); }
  // Asked about every 50 ms of work.
  virtual bool interrupted() { return false; }
  virtual ~Host() = default;
};

struct Interrupted : std::exception {};

// A run met something wrong. `details` lists its kind and then its names and numbers, for the host to put in words.
struct RunError : std::runtime_error {
  RunError(const char* kind, Data details) : std::runtime_error(kind), details(std::move(details)) {}
  Data details;
};

// A program at the sizes of one call, and if it was timed, the seconds of each of the fit's `covers`.
struct Fitted {
  std::shared_ptr<Variant> variant;
  std::shared_ptr<const Fit> fit;
  std::vector<double> seconds;
};

struct Frame;
struct Window;

class Session {
 public:
  struct Port {
    enum class Kind { required, optional, unused };

    bool accepts(DType given, std::span<const Index> sizes) const;

    Name name;
    Kind kind;
    DType dtype;
    std::optional<std::vector<Index>> shape;  // -1 where a size is free
  };

  // A variable, or a fed-back tensor: a call's output becomes the next one's input.
  struct Cell {
    Name input, output;
    Value initial;
    bool grows;  // it is held with room to spare, so that a call that extends it leaves the rest in place
    Index room;  // the bytes that it is given at once. Until they are written they take only addresses
  };

  class Call;

  // `settings` has the root, the ports, the outputs and the cells. Sessions may share `workspaces`.
  Session(std::shared_ptr<Model> model, const Data& settings, std::shared_ptr<Workspaces> workspaces = nullptr);
  // Another stream, which goes on from the same state.
  Session(const Session& other);
  ~Session();

  Model& model() const { return *model_; }
  const std::vector<Port>& ports() const { return ports_; }
  const std::vector<Name>& outputs() const { return outputs_; }
  const std::vector<Cell>& cells() const { return cells_; }
  const std::shared_ptr<Workspaces>& workspaces() const { return workspaces_; }

  // Random operators then give the same at every call or, if it `advances`, in every such series of calls.
  void seed(uint64_t key, bool advances) { seed_ = {key, advances}; }

  void reset();
  Value cell(size_t n) const;
  void set_cell(size_t n, Value value);

  // Takes back the call that gave this number, if no other has begun since.
  void undo(uint64_t commit);

 private:
  struct State {
    std::vector<Value> cells;
    std::shared_ptr<const Window> window;
    int calls_without_sliding = 0;
  };

  struct Seed {
    uint64_t key;
    bool advances;
  };

  std::shared_ptr<Model> model_;
  std::shared_ptr<Root> root_;
  std::vector<Port> ports_;
  std::vector<Name> outputs_;
  std::vector<Cell> cells_;
  bool is_random_, overlaps_;
  std::optional<Seed> seed_;
  std::shared_ptr<Workspaces> workspaces_;

  State state_, previous_;
  uint64_t commits_ = 0;
  bool can_undo_ = false;
  int running_ = 0;
  std::vector<std::unique_ptr<Frame>> spare_frames_;
};

// Give it the inputs, run it, and read the outputs. Several may run at once. The state changes only on success.
class Session::Call {
 public:
  explicit Call(Session& session);
  ~Call();

  // False if the port does not accept it. The data is dense and aligned, and is read in place.
  bool give(size_t port, DType dtype, std::span<const Index> shape, const void* data);

  // Where an output must go. With null data, or another type than the output's, the run fails and says the right one.
  void fill(size_t output, DType dtype, std::span<const Index> shape, void* data);

  // Whether each required port has been given a tensor, or is fed back one that it accepts.
  bool is_complete() const;

  // Throws RunError, Interrupted, and what the host does. Gives the number for `undo`. `timings` gets each program's.
  uint64_t run(Host& host, std::vector<Fitted>* timings = nullptr);

  // In place of `run`: the first program, at the sizes of the inputs, whose data may be null.
  Fitted fit(Host& host);

  // It lasts as long as the call. Its block may be kept, and written to, only if nothing else refers to it.
  const Value& output(size_t n) const;

 private:
  std::shared_ptr<Root> chosen_root() const;
  const Value& kept(Name name);
  void deliver_outputs();
  uint64_t commit(std::shared_ptr<const Window> window, int calls_without_sliding);

  Session& session_;
  std::unique_ptr<Frame> frame_;
  std::shared_ptr<const Window> last_window_;
  int calls_without_sliding_;
  bool has_optional_inputs_ = false;
};

}  // namespace pineon
