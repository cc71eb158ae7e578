// The coordinates of the elements that are not zero, as many as (rank, room) holds, and the count of them all.
#include "operators/common/ranking.hpp"
#include "pineon/operator.hpp"

namespace pineon {
namespace {

class NonZero final : public Operator {
 public:
  NonZero(Signature signature, const Attributes&) : Operator(std::move(signature)) {
    const TensorType& x = input();
    require(x.rank() > 0 && output(0).rank() == 2 && output(0).shape[0] == x.rank() && output(0).dtype == DType::i64 &&
                output(1).elements() == 1 && output(1).dtype == DType::i64,
            "nonzero: wrong outputs");
    traits_.cycles = 3.0 * (x.elements() + output().elements());
  }

  void run(const Tile&, const Call& call) const override {
    const TensorType& type = input();
    const Index elements = type.elements(), room = output().shape[1];
    const Order order(type.dtype);
    int64_t* y = call.outputs[0].data<int64_t>();
    Index count = 0;
    with_bits_type(size_of(type.dtype), [&]<class T>(T) {
      const T* x = call.inputs[0].data<T>();
      for (Index n = 0; n < elements; ++n) {
        if (count < room) y[count] = n;
        count += order.key(x[n]) != order.key(0);
      }
    });
    *call.outputs[1].data<int64_t>() = count;
    count = std::min(count, room);
    for (Index axis = type.rank() - 1; axis >= 0; --axis) {
      int64_t* coordinates = y + axis * room;
      for (Index n = 0; axis > 0 && n < count; ++n) coordinates[n] = y[n] % type.shape[axis], y[n] /= type.shape[axis];
      std::fill(coordinates + count, coordinates + room, 0);
    }
  }
};

const Registration registration("nonzero", construct<NonZero>);

}  // namespace
}  // namespace pineon
