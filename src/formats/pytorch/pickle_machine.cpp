#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <optional>
#include <unordered_map>
#include <utility>

#include "base/checked.hpp"
#include "base/fail.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/numpy/numpy_type.hpp"
#include "formats/pytorch/pickle.hpp"
#include "formats/pytorch/pickle_text.hpp"

namespace tenspect {
namespace {

constexpr Limit kPickleOpcodeLimit{"opcodes in a pickle", 24'000'000};
constexpr Limit kPickleValueLimit{"values in a pickle", 8'000'000};
constexpr Limit kPickleNameLimit{"class name length in a pickle, in bytes", 256};
/// Python's own limit.
constexpr Limit kPickleDigitLimit{"digits of a number in a pickle", 4300};
constexpr Limit kPickleLineLimit{"bytes of a string in a pickle of protocol 0", kGiB};
constexpr PickleId kNoPickleId = std::numeric_limits<PickleId>::max();

// The names are those of Python's pickletools.
// clang-format off
enum class PickleOpcode : std::uint8_t {
  Proto = 0x80, Frame = 0x95, Stop = '.', Mark = '(', Pop = '0', PopMark = '1', Dup = '2',
  BinPut = 'q', LongBinPut = 'r', Memoize = 0x94, BinGet = 'h', LongBinGet = 'j',
  None = 'N', NewTrue = 0x88, NewFalse = 0x89, Int = 'I', BinInt1 = 'K', BinInt2 = 'M',
  BinInt = 'J', Long1 = 0x8a, Long4 = 0x8b, BinFloat = 'G',
  ShortBinUnicode = 0x8c, BinUnicode = 'X', BinUnicode8 = 0x8d, ShortBinString = 'U',
  BinString = 'T', ShortBinBytes = 'C', BinBytes = 'B', BinBytes8 = 0x8e, ByteArray8 = 0x96,
  EmptyTuple = ')', EmptyList = ']', EmptySet = 0x8f, EmptyDict = '}', Tuple1 = 0x85,
  Tuple2 = 0x86, Tuple3 = 0x87, Tuple = 't', List = 'l', FrozenSet = 0x91, Dict = 'd',
  Append = 'a', Appends = 'e', AddItems = 0x90, SetItem = 's', SetItems = 'u',
  Global = 'c', StackGlobal = 0x93, Reduce = 'R', NewObj = 0x81, NewObjEx = 0x92, Obj = 'o',
  Build = 'b', BinPersId = 'Q', NextBuffer = 0x97, ReadOnlyBuffer = 0x98,
  Ext1 = 0x82, Ext2 = 0x83, Ext4 = 0x84,
  Put = 'p', Get = 'g', Long = 'L', Float = 'F', String = 'S', Unicode = 'V', Inst = 'i',
  PersId = 'P',
};
// clang-format on

}  // namespace

/// Pickle's stack machine. It records what each opcode asks for, and calls nothing.
class PickleMachine {
 public:
  PickleMachine(SourceReader& reader, Pickle& pickle) : reader_(reader), pickle_(pickle) {}

  void run() {
    pickle_.root_ = run_to_stop();
    pickle_.decoded_ = memory_source(std::move(decoded_));
    group_children();
  }

 private:
  using Opcode = PickleOpcode;
  using Kind = PickleKind;

  struct Edge {
    std::uint32_t group;
    PickleId child;
  };

  PickleId run_to_stop() {
    for (;;) {
      require_within(kPickleOpcodeLimit, ++pickle_.opcode_count_);
      const auto opcode = reader_.read_number<Opcode>();
      if (opcode == Opcode::Stop) {
        return pop();
      }
      if (!step_stack(opcode) && !step_number(opcode) && !step_string(opcode) &&
          !step_container(opcode) && !step_object(opcode)) {
        refuse(fmt::format("0x{:02x} is not an opcode", static_cast<unsigned>(opcode)));
      }
    }
  }

  // Each step returns false if the opcode is not of its family.

  bool step_stack(Opcode opcode) {
    // clang-format off
    switch (opcode) {
      case Opcode::Proto: require_protocol(read<std::uint8_t>()); return true;
      case Opcode::Frame: reader_.skip(8); return true;
      case Opcode::Mark: marks_.push_back(static_cast<std::uint32_t>(stack_.size())); return true;
      case Opcode::Pop: pop_value_or_mark(); return true;
      case Opcode::PopMark: stack_.resize(stack_.size() - pop_mark()); return true;
      case Opcode::Dup: stack_.push_back(top()); return true;
      case Opcode::BinPut: remember(read<std::uint8_t>()); return true;
      case Opcode::LongBinPut: remember(read<std::uint32_t>()); return true;
      case Opcode::Memoize: remember(std::ssize(memo_)); return true;
      case Opcode::Put: remember(decimal(read_line(kPickleDigitLimit))); return true;
      case Opcode::Get: recall(decimal(read_line(kPickleDigitLimit))); return true;
      case Opcode::BinGet: recall(read<std::uint8_t>()); return true;
      case Opcode::LongBinGet: recall(read<std::uint32_t>()); return true;
      default: return false;
    }
    // clang-format on
  }

  bool step_number(Opcode opcode) {
    // clang-format off
    switch (opcode) {
      case Opcode::None: push(Kind::None); return true;
      case Opcode::NewTrue: push(Kind::Bool, 1); return true;
      case Opcode::NewFalse: push(Kind::Bool, 0); return true;
      case Opcode::Int:
      case Opcode::Long: push_decimal(); return true;
      case Opcode::Float: push_decimal_float(); return true;
      case Opcode::BinInt1: push(Kind::Integer, read<std::uint8_t>()); return true;
      case Opcode::BinInt2: push(Kind::Integer, read<std::uint16_t>()); return true;
      case Opcode::BinInt: push(Kind::Integer, read<std::int32_t>()); return true;
      case Opcode::Long1: push_long(read<std::uint8_t>()); return true;
      case Opcode::Long4: push_long(read<std::uint32_t>()); return true;
      case Opcode::BinFloat: push(Kind::Float, read<std::int64_t>(ByteOrder::Big)); return true;
      default: return false;
    }
    // clang-format on
  }

  bool step_string(Opcode opcode) {
    // clang-format off
    switch (opcode) {
      case Opcode::ShortBinUnicode: push_string(Kind::Text, read<std::uint8_t>()); return true;
      case Opcode::BinUnicode: push_string(Kind::Text, read<std::uint32_t>()); return true;
      case Opcode::BinUnicode8: push_string(Kind::Text, read<std::int64_t>()); return true;
      case Opcode::ShortBinString: push_string(Kind::ByteText, read<std::uint8_t>()); return true;
      case Opcode::BinString: push_string(Kind::ByteText, read<std::uint32_t>()); return true;
      case Opcode::String: push_decoded(Kind::ByteText, unquoted_pickle_string(read_line(kPickleLineLimit))); return true;
      case Opcode::Unicode: push_decoded(Kind::Text, unescaped_pickle_text(read_line(kPickleLineLimit))); return true;
      case Opcode::ShortBinBytes: push_string(Kind::Bytes, read<std::uint8_t>()); return true;
      case Opcode::BinBytes: push_string(Kind::Bytes, read<std::uint32_t>()); return true;
      case Opcode::BinBytes8:
      case Opcode::ByteArray8: push_string(Kind::Bytes, read<std::int64_t>()); return true;
      default: return false;
    }
    // clang-format on
  }

  bool step_container(Opcode opcode) {
    // clang-format off
    switch (opcode) {
      case Opcode::EmptyTuple:
      case Opcode::EmptyList:
      case Opcode::EmptySet: push(Kind::Sequence); return true;
      case Opcode::EmptyDict: push(Kind::Dict); return true;
      case Opcode::Tuple1: gather(Kind::Sequence, Pickle::kItems, 1); return true;
      case Opcode::Tuple2: gather(Kind::Sequence, Pickle::kItems, 2); return true;
      case Opcode::Tuple3: gather(Kind::Sequence, Pickle::kItems, 3); return true;
      case Opcode::Tuple:
      case Opcode::List:
      case Opcode::FrozenSet: gather(Kind::Sequence, Pickle::kItems, pop_mark()); return true;
      case Opcode::Dict: gather(Kind::Dict, Pickle::kEntries, pop_mark()); return true;
      case Opcode::Append: extend(Kind::Sequence, Pickle::kItems, 1); return true;
      case Opcode::Appends:
      case Opcode::AddItems: extend(Kind::Sequence, Pickle::kItems, pop_mark()); return true;
      case Opcode::SetItem: extend(Kind::Dict, Pickle::kEntries, 2); return true;
      case Opcode::SetItems: extend(Kind::Dict, Pickle::kEntries, pop_mark()); return true;
      default: return false;
    }
    // clang-format on
  }

  bool step_object(Opcode opcode) {
    // clang-format off
    switch (opcode) {
      case Opcode::Global: push_line(); push_line(); push_global(); return true;
      case Opcode::StackGlobal: push_global(); return true;
      case Opcode::Reduce:
      case Opcode::NewObj: push_call(); return true;
      case Opcode::NewObjEx: push_call_with_keywords(); return true;
      case Opcode::Obj: push_call_from_mark(); return true;
      case Opcode::Inst: push_instance(); return true;
      case Opcode::Build: build(); return true;
      case Opcode::Ext1: reader_.skip(1); push(Kind::None); return true;
      case Opcode::Ext2: reader_.skip(2); push(Kind::None); return true;
      case Opcode::Ext4: reader_.skip(4); push(Kind::None); return true;
      case Opcode::PersId: push_line(); gather(Kind::Persistent, Pickle::kItems, 1); return true;
      case Opcode::NextBuffer: push(Kind::None); gather(Kind::Persistent, Pickle::kItems, 1); return true;
      case Opcode::ReadOnlyBuffer: return true;
      case Opcode::BinPersId: push_persistent(); return true;
      default: return false;
    }
    // clang-format on
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail("the pickle is damaged before byte {}: {}", count_text(reader_.position_bytes()), cause);
  }

  static void require_protocol(std::int64_t protocol) {
    if (protocol > 5) {
      fail(ErrorKind::Unsupported, "pickle protocol {} is unknown; protocols 0 to 5 are read",
           protocol);
    }
  }

  template <class T>
  std::int64_t read(ByteOrder order = ByteOrder::Little) {
    return reader_.read_number<T>(order);
  }

  [[nodiscard]] std::size_t depth() const {
    return stack_.size() - (marks_.empty() ? 0 : marks_.back());
  }

  void require_depth(std::size_t count) const {
    if (depth() < count) {
      refuse("an opcode lacks its operands");
    }
  }

  [[nodiscard]] PickleId top() const {
    require_depth(1);
    return stack_.back();
  }

  PickleId pop() {
    const PickleId id = top();
    stack_.pop_back();
    return id;
  }

  /// Returns how many values came after the mark.
  std::size_t pop_mark() {
    if (marks_.empty()) {
      refuse("an opcode lacks its mark");
    }
    const std::size_t count = depth();
    marks_.pop_back();
    return count;
  }

  void pop_value_or_mark() {
    if (depth() > 0) {
      pop();
    } else {
      pop_mark();
    }
  }

  void remember(std::int64_t slot) {
    // Picklers number their slots from 0 or 1, so the memo never outgrows the pickle.
    if (slot < 0 || slot > pickle_.opcode_count_ + 0xffff) {
      refuse(fmt::format("memo slot {} is far past the last one", slot));
    }
    memo_.resize(std::max<std::size_t>(memo_.size(), slot + 1), kNoPickleId);
    memo_[slot] = top();
  }

  void recall(std::int64_t slot) {
    if (slot < 0 || slot >= std::ssize(memo_) || memo_[slot] == kNoPickleId) {
      refuse(fmt::format("memo slot {} is read before it is set", slot));
    }
    stack_.push_back(memo_[slot]);
  }

  PickleId add(Kind kind, std::int64_t first = 0, std::int64_t second = 0) {
    require_within(kPickleValueLimit, std::ssize(pickle_.nodes_) + 1);
    pickle_.nodes_.push_back(
        {kind, false, static_cast<std::uint32_t>(pickle_.short_texts_.size()), first, second});
    return static_cast<PickleId>(pickle_.nodes_.size() - 1);
  }

  void push(Kind kind, std::int64_t first = 0, std::int64_t second = 0) {
    stack_.push_back(add(kind, first, second));
  }

  void push_string(Kind kind, std::int64_t size_bytes) {
    if (size_bytes < 0) {
      refuse("a string's length is negative");
    }
    push(kind, reader_.position_bytes(), size_bytes);
    if (size_bytes <= Pickle::kShortTextBytes) {
      pickle_.short_texts_ += reader_.read_string(size_bytes);
    } else {
      reader_.skip(size_bytes);
    }
  }

  void push_decoded(Kind kind, const std::string& text) {
    push(kind, std::ssize(decoded_), std::ssize(text));
    pickle_.nodes_.back().is_decoded = true;
    decoded_ += text;
    if (std::ssize(text) <= Pickle::kShortTextBytes) {
      pickle_.short_texts_ += text;
    }
  }

  std::string read_line(const Limit& limit) {
    std::string line;
    for (char next = 0; (next = reader_.read_number<char>()) != '\n';) {
      line += next;
      require_within(limit, std::ssize(line));
    }
    return line;
  }

  void push_line() {
    const std::int64_t offset_bytes = reader_.position_bytes();
    const std::string line = read_line(kPickleNameLimit);
    push(Kind::Text, offset_bytes, std::ssize(line));
    pickle_.short_texts_ += line;
  }

  [[nodiscard]] std::int64_t decimal(std::string_view text) const {
    const std::optional<std::int64_t> number = to_integer(text);
    if (!number) {
      refuse("an integer has other characters than digits");
    }
    return *number;
  }

  void push_decimal() {
    std::string line = read_line(kPickleDigitLimit);
    line.resize(line.size() - (line.ends_with('L') ? 1 : 0));
    const std::optional<std::string> wide =
        to_integer(line) ? std::nullopt : big_integer_bytes(line);
    if (wide) {
      push_decoded(Kind::BigInteger, *wide);
    } else {
      push(line == "00" || line == "01" ? Kind::Bool : Kind::Integer, decimal(line));
    }
  }

  void push_decimal_float() {
    const std::optional<double> number = python_float(read_line(kPickleDigitLimit));
    if (!number) {
      refuse("a float has other characters than digits");
    }
    push(Kind::Float, std::bit_cast<std::int64_t>(*number));
  }

  void push_long(std::int64_t size_bytes) {
    if (size_bytes > 8) {
      push_string(Kind::BigInteger, size_bytes);
      return;
    }
    std::string bytes = reader_.read_string(size_bytes);
    const bool is_negative = !bytes.empty() && static_cast<signed char>(bytes.back()) < 0;
    bytes.resize(8, is_negative ? '\xff' : '\0');
    push(Kind::Integer, load<std::int64_t>(bytes.data()));
  }

  void push_global() {
    const PickleValue name(pickle_, pop());
    const PickleValue module(pickle_, pop());
    require_within(kPickleNameLimit, std::max(module.range().size_bytes, name.range().size_bytes));
    push(Kind::Global, module.id(), name.id());
  }

  void push_call() {
    const PickleId arguments = pop();
    const PickleId callable = pop();
    if (pickle_.nodes_[arguments].kind != Kind::Sequence) {
      refuse("a call's arguments are not a tuple");
    }
    push(Kind::Object, callable, arguments);
  }

  void push_call_with_keywords() {
    const PickleId keywords = pop();
    push_call();
    stack_.push_back(keywords);
    extend(Kind::Object, Pickle::kStates, 1);
  }

  void push_call_from_mark() {
    gather(Kind::Sequence, Pickle::kItems, std::max<std::size_t>(pop_mark(), 1) - 1);
    push_call();
  }

  /// Python 2's old-style classes.
  void push_instance() {
    gather(Kind::Sequence, Pickle::kItems, pop_mark());
    const PickleId arguments = pop();
    push_line();
    push_line();
    push_global();
    stack_.push_back(arguments);
    push_call();
  }

  /// torch.package writes a call as the reference ("reduce_package"[, id], function, arguments).
  void push_persistent() {
    const PickleId reference = top();
    const Pickle::Node& node = pickle_.nodes_[reference];
    if (node.kind != Kind::Sequence || node.second < 3 ||
        !tuple_item(reference, 0).is_text("reduce_package")) {
      gather(Kind::Persistent, Pickle::kItems, 1);
      return;
    }
    pop();
    stack_.insert(stack_.end(), {tuple_item(reference, node.second - 2).id(),
                                 tuple_item(reference, node.second - 1).id()});
    push_call();
  }

  void build() {
    const std::size_t edge_count = edges_.size();
    const PickleId state = top();
    extend(Kind::Object, Pickle::kStates, 1);
    if (pickle_.nodes_[pickle_.nodes_[top()].first].kind != Kind::Global) {
      return;
    }
    const std::string name = PickleValue(pickle_, top()).name();
    if (name == "numpy.dtype") {
      dtype_states_[top()] = state;
    } else if (name.ends_with("joblib.numpy_pickle.NumpyArrayWrapper")) {
      read_joblib_array(state, edge_count);
    }
  }

  /// Item `position` of a tuple, before the children are grouped.
  [[nodiscard]] PickleValue tuple_item(PickleId tuple, std::int64_t position) const {
    const Pickle::Node& node = pickle_.nodes_[tuple];
    if (node.kind != Kind::Sequence || position >= node.second) {
      refuse("a joblib array lacks its shape or its dtype");
    }
    return {pickle_, edges_[node.first + position].child};
  }

  /// Empty for a dtype that holds objects, as StringDType does, which has no state.
  [[nodiscard]] std::optional<std::int64_t> width_bytes_of(PickleId dtype) const {
    constexpr std::int64_t kStateWidth = 5;
    constexpr std::int64_t kStateFlags = 7;
    constexpr std::int64_t kHasObjectFlag = 1;
    const auto state = dtype_states_.find(dtype);
    if (state == dtype_states_.end() ||
        (tuple_item(state->second, kStateFlags).integer() & kHasObjectFlag) != 0) {
      return std::nullopt;
    }
    // It is -1 where the code tells it.
    const std::int64_t stated = tuple_item(state->second, kStateWidth).integer();
    const PickleValue code = tuple_item(static_cast<PickleId>(pickle_.nodes_[dtype].second), 0);
    return stated >= 0 ? stated : parse_numpy_type(code.text()).width_bytes;
  }

  /// joblib writes an array's bytes between the opcodes, after a wrapper whose `state` describes
  /// them. The wrapper gives way to the tuple that NumPy would have pickled.
  void read_joblib_array(PickleId state, std::size_t edge_count) {
    // The state is a dict that has just been filled, so its entries are the last edges.
    const auto entry = [&](std::string_view key) -> std::optional<PickleValue> {
      const std::uint32_t group = state * Pickle::kSlotCount + Pickle::kEntries;
      for (std::size_t at = edge_count; at >= 2 && edges_[at - 2].group == group; at -= 2) {
        if (PickleValue(pickle_, edges_[at - 2].child).is_text(key)) {
          return PickleValue(pickle_, edges_[at - 1].child);
        }
      }
      return std::nullopt;
    };
    const auto shape = entry("shape");
    const auto dtype = entry("dtype");
    const auto order = entry("order");
    if (!shape || !order || !dtype || dtype->kind() != Kind::Object || is_in_joblib_array_) {
      refuse("a joblib array lacks its shape or its dtype");
    }
    const std::optional<std::int64_t> width_bytes = width_bytes_of(dtype->id());
    pop();
    if (!width_bytes) {  // A whole pickle follows, with a memo of its own.
      std::vector<PickleId> outer_memo = std::exchange(memo_, {});
      is_in_joblib_array_ = true;
      stack_.push_back(run_to_stop());
      is_in_joblib_array_ = false;
      memo_ = std::move(outer_memo);
      return;
    }
    if (const auto alignment = entry("numpy_array_alignment_bytes");
        alignment && alignment->kind() != Kind::None) {
      reader_.skip(read<std::uint8_t>());
    }
    std::int64_t size_bytes = *width_bytes;
    const std::int64_t rank = pickle_.nodes_[shape->id()].second;
    require_within(kRankLimit, rank);
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      size_bytes = checked_multiply(size_bytes, tuple_item(shape->id(), axis).integer());
    }
    push(Kind::Integer, 1);
    stack_.insert(stack_.end(), {shape->id(), dtype->id()});
    push(Kind::Bool, order->is_text("F") ? 1 : 0);
    push_string(Kind::Bytes, size_bytes);
    gather(Kind::Sequence, Pickle::kItems, 5);
  }

  /// Moves the top `count` values into `parent`.
  void adopt(PickleId parent, Pickle::Slot slot, std::size_t count) {
    if (slot == Pickle::kEntries && count % 2 != 0) {
      refuse("a dict's key lacks its value");
    }
    for (const PickleId child : std::span(stack_).last(count)) {
      edges_.push_back({parent * Pickle::kSlotCount + slot, child});
    }
    stack_.resize(stack_.size() - count);
  }

  /// Replaces the top `count` values with a new container of them.
  void gather(Kind kind, Pickle::Slot slot, std::size_t count) {
    require_depth(count);
    const PickleId parent = add(kind, std::ssize(edges_), static_cast<std::int64_t>(count));
    adopt(parent, slot, count);
    stack_.push_back(parent);
  }

  /// Moves the top `count` values into the one below them: an object, or a container of `kind`.
  void extend(Kind kind, Pickle::Slot slot, std::size_t count) {
    require_depth(count + 1);
    const PickleId parent = stack_[stack_.size() - count - 1];
    if (pickle_.nodes_[parent].kind != kind && pickle_.nodes_[parent].kind != Kind::Object) {
      refuse("a value is added to something that cannot hold it");
    }
    adopt(parent, slot, count);
  }

  /// A stable counting sort, after which each container's children lie side by side.
  void group_children() {
    std::vector<std::uint32_t>& starts = pickle_.starts_;
    starts.resize(pickle_.nodes_.size() * Pickle::kSlotCount + 1);
    for (const Edge& edge : edges_) {
      ++starts[edge.group];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    pickle_.children_.resize(edges_.size());
    for (auto edge = edges_.rbegin(); edge != edges_.rend(); ++edge) {
      pickle_.children_[--starts[edge->group]] = edge->child;
    }
  }

  SourceReader& reader_;
  Pickle& pickle_;
  std::vector<PickleId> stack_;
  std::vector<std::uint32_t> marks_;
  std::vector<PickleId> memo_;
  std::deque<Edge> edges_;
  std::string decoded_;
  std::unordered_map<PickleId, PickleId> dtype_states_;
  bool is_in_joblib_array_ = false;
};

Pickle::Pickle(SourceReader& reader) : source_(reader.source()) {
  PickleMachine(reader, *this).run();
}

}  // namespace tenspect
