#include <reel/core/error.h>
#include <reel/models/text/internal/jinja/builtins.h>
#include <reel/models/text/internal/jinja/evaluation.h>
#include <reel/models/text/internal/jinja/lexer.h>
#include <reel/models/text/internal/jinja/operators.h>

namespace reel::text::jinja {
namespace {

class Interpreter {
 public:
  Interpreter(Variables given, Heap& heap) : heap_(heap) { scopes_.push_back(std::move(given)); }

  std::string run(const Node& body) {
    try {
      execute(body);
    } catch (const Error& error) {
      refuse_at(line_, error.what());
    }
    return std::move(output_);
  }

 private:
  using Kind = Node::Kind;

  void step_to(const Node& node) {
    line_ = node.line;
    heap_.count_steps(1);
  }

  void execute(const Node& node) {
    step_to(node);
    switch (node.kind) {
      case Kind::block:
        for (const Node& statement : node.children) execute(statement);
        break;
      case Kind::branch:
        execute(node.children[is_true(child(node, 0)) ? 1 : 2]);
        break;
      case Kind::loop:
        execute_loop(node);
        break;
      case Kind::set:
        scopes_.back().insert_or_assign(node.text, child(node, 0));
        break;
      case Kind::set_member:
        heap_.set_member(child(node, 0), node.text, child(node, 1));
        break;
      default:
        append(output_, printed(evaluate(node), heap_));
    }
  }

  void execute_loop(const Node& node) {
    const std::span<const Value> items = iterated(child(node, 0));
    Value loop{.kind = Value::Kind::loop, .first = items.data(), .count = items.size()};
    for (const Value& item : items) {
      // Each pass has a scope of its own: what it sets reaches neither the next pass nor what follows the loop.
      heap_.count_steps(2);
      scopes_.push_back({{node.text, item}, {"loop", loop}});
      execute(node.children[1]);
      scopes_.pop_back();
      ++loop.number;
    }
  }

  Value look_up(std::string_view name) {
    for (size_t level = scopes_.size(); level > 0; --level) {
      const Variables& scope = scopes_[level - 1];
      const auto found = scope.find(name);
      if (found != scope.end()) return found->second;
      heap_.count_steps(1);
    }
    return undefined_value(name);
  }

  Value child(const Node& node, size_t index) { return evaluate(node.children[index]); }

  Value evaluate(const Node& node) {
    step_to(node);
    switch (node.kind) {
      case Kind::undefined:
        return undefined_value();
      case Kind::none:
        return none_value;
      case Kind::boolean:
        return boolean_value(node.number != 0);
      case Kind::integer:
        return integer_value(node.number);
      case Kind::string:
        return string_value(node.text);
      case Kind::list:
        return heap_.list(children(node));
      case Kind::variable:
        return variable(node);
      case Kind::member:
        return member(node);
      case Kind::slice: {
        const std::vector<Value> parts = children(node);
        return slice_of(parts[0], parts[1], parts[2], parts[3], heap_);
      }
      case Kind::negation:
        return boolean_value(!is_true(child(node, 0)));
      case Kind::both:
      case Kind::either: {
        // These give one of their operands, and not a boolean.
        const Value left = child(node, 0);
        const bool is_decided = is_true(left) == (node.kind == Kind::either);
        return is_decided ? left : child(node, 1);
      }
      case Kind::conditional:
        return child(node, is_true(child(node, 0)) ? 1 : 2);
      case Kind::binary: {
        const Value left = child(node, 0);
        return apply_operator(node.text, left, child(node, 1), heap_);
      }
      case Kind::call:
      case Kind::method:
      case Kind::filter:
      case Kind::test:
        return call(node);
      default:
        throw Error("Reel lacks {}", node.text);
    }
  }

  std::vector<Value> children(const Node& node) {
    std::vector<Value> values;
    values.reserve(node.children.size());
    for (const Node& item : node.children) values.push_back(evaluate(item));
    return values;
  }

  Value variable(const Node& node) {
    const Value value = look_up(node.text);
    // Jinja's `loop` is one object that moves on with each pass, so a copy that outlived its pass would differ.
    if (value.kind == Value::Kind::loop) throw Error("Reel lacks 'loop' as a value, or with a method");
    return value;
  }

  Value member(const Node& node) {
    const Node& owner = node.children[0];
    const Value object = owner.kind == Kind::variable ? look_up(owner.text) : evaluate(owner);
    return member_of(object, child(node, 1), heap_);
  }

  Value call(const Node& node) {
    const Value subject = child(node, 0);
    Arguments arguments;
    for (const Node& argument : std::span(node.children).subspan(1)) {
      if (argument.kind == Kind::keyword) {
        arguments.named.emplace(argument.text, child(argument, 0));
      } else {
        arguments.positional.push_back(evaluate(argument));
      }
    }
    if (node.kind == Kind::method) return call_method(node.text, subject, arguments, heap_);
    if (node.kind == Kind::filter) return apply_filter(node.text, subject, arguments, heap_);
    if (node.kind == Kind::test) return boolean_value(passes_test(node.text, subject, arguments, heap_));
    return call_function(subject, arguments, heap_);
  }

  Heap& heap_;
  std::vector<Variables> scopes_;  ///< the template's own, and then one for each loop that is running
  std::string output_;
  int line_ = 1;
};

}  // namespace

std::string render(const Program& program, Variables given, Heap& heap) {
  add_functions(given);
  for (const auto& [name, line] : program.set_late) {
    if (given.contains(name)) refuse_at(line, fmt::format("Reel cannot set '{}' after a loop has read it", name));
  }
  return Interpreter(std::move(given), heap).run(program.body);
}

}  // namespace reel::text::jinja
