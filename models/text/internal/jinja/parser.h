#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace reel::text::jinja {

/// A statement or an expression. The comment on a kind gives its `text`, and then its children in brackets.
struct Node {
  enum class Kind {
    block,       ///< [statements]. An expression among them is written out.
    branch,      ///< [condition, block, block or branch]
    loop,        ///< variable [items, block]
    set,         ///< variable [value]
    set_member,  ///< member [namespace, value]
    undefined,
    none,
    boolean,  ///< in `number`
    integer,  ///< in `number`
    string,   ///< the string
    list,     ///< [items]
    variable,
    member,       ///< [object, key], for both a.b and a['b']
    slice,        ///< [object, start, stop, step]
    negation,     ///< [operand], for `not`
    both,         ///< [left, right], for `and`
    either,       ///< [left, right], for `or`
    conditional,  ///< [condition, then, otherwise]
    binary,       ///< operator [left, right]
    call,         ///< [function, arguments]
    method,       ///< name [object, arguments]
    filter,       ///< name [input, arguments]
    test,         ///< name [input, arguments]
    keyword,      ///< name [value], an argument given by its name
    lacking,      ///< what Reel lacks. It is refused only if evaluated, since branches for tools never are.
  };

  Kind kind = Kind::undefined;
  int line = 0;
  int depth = 1;  ///< of the tree under this node
  int64_t number = 0;
  std::string text;
  std::vector<Node> children;
};

struct Program {
  Node body;

  /// Names that a loop reads before an outer scope sets them, with the line of that `set`. In such a loop Jinja may
  /// hide the value that the name was given from outside the template.
  std::map<std::string, int> set_late;
};

/// Throws at syntax that is wrong, or that Reel lacks.
Program parse(std::string_view source);

}  // namespace reel::text::jinja
