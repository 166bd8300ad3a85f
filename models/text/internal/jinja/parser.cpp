#include <reel/core/format.h>
#include <reel/models/text/internal/jinja/lexer.h>
#include <reel/models/text/internal/jinja/limits.h>
#include <reel/models/text/internal/jinja/parser.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>
#include <charconv>
#include <set>

namespace reel::text::jinja {
namespace {

// Jinja may reject a template for any other filter or test, even one that is never evaluated.
constexpr std::string_view filters_of_jinja =
    "abs attr batch capitalize center count d default dictsort e escape filesizeformat first float forceescape format "
    "groupby indent int items join last length list lower map max min pprint random reject rejectattr replace reverse "
    "round safe select selectattr slice sort string striptags sum title tojson trim truncate unique upper urlencode "
    "urlize wordcount wordwrap xmlattr";
constexpr std::string_view tests_of_jinja =
    "boolean callable defined divisibleby eq equalto escaped even false filter float ge greaterthan gt in integer "
    "iterable le lessthan lower lt mapping ne none number odd sameas sequence string test true undefined upper";

constexpr std::string_view reserved_words = "and or not in is if else true false none True False None self";

/// Recursive descent, with a function for each level of precedence, from the loosest to the tightest.
class Parser {
 public:
  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  Program run() {
    Node body = block("");
    return {std::move(body), std::move(set_late_)};
  }

 private:
  using Kind = Node::Kind;

  // Tokens

  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }

  /// Whether a token is one of some names or symbols, which have spaces between them.
  bool sees(std::string_view spellings, size_t ahead = 0) const {
    const Token& token = peek(ahead);
    return (token.kind == Token::Kind::name || token.kind == Token::Kind::symbol) && is_among(token.text, spellings);
  }

  bool skip(std::string_view spellings) {
    if (!sees(spellings)) return false;
    ++next_;
    return true;
  }

  std::string take() { return tokens_[next_++].text; }

  [[noreturn]] void refuse(std::string_view problem) const { refuse_at(peek().line, problem); }

  [[noreturn]] void refuse_token(std::string_view expected) const {
    if (peek().kind == Token::Kind::string) refuse(fmt::format("expected {}, but found a string", expected));
    refuse(fmt::format("expected {}, but found '{}'", expected, head(peek().text, max_name_bytes)));
  }

  void expect(std::string_view spelling) {
    if (!skip(spelling)) refuse_token(fmt::format("'{}'", spelling));
  }

  void close_tag() {
    if (sees(",")) refuse("Reel lacks tuples");
    if (peek().kind != Token::Kind::close) refuse_token("the end of the tag");
    ++next_;
  }

  std::string name() {
    if (peek().kind != Token::Kind::name) refuse_token("a name");
    return take();
  }

  std::string variable_name() {
    if (sees(reserved_words)) refuse(fmt::format("Reel lacks '{}' as a variable", peek().text));
    return name();
  }

  /// Steps to the next item between brackets, or past the `closing` one. A comma may follow the last item.
  bool has_item(bool is_first, std::string_view closing) {
    if (skip(closing)) return false;
    if (is_first) return true;
    if (!skip(",")) refuse_token(fmt::format("',' or '{}'", closing));
    return !skip(closing);
  }

  // The tree

  void check_depth(int depth) const {
    if (depth > max_depth) refuse(fmt::format("blocks and operators nest more than {} deep", max_depth));
  }

  /// Bounds the parser's own recursion. The tree's depth does not, as it is known only on the way back up.
  Node nested(Node (Parser::*rule)()) {
    check_depth(++recursion_);
    Node node = (this->*rule)();
    --recursion_;
    return node;
  }

  void adopt(Node& parent, Node child) const {
    parent.depth = std::max(parent.depth, child.depth + 1);
    check_depth(parent.depth);
    parent.children.push_back(std::move(child));
  }

  template <class... Children>
  Node make(Kind kind, std::string_view text = "", Children... children) const {
    Node node;
    node.kind = kind;
    node.line = tokens_[std::max<size_t>(next_, 1) - 1].line;
    node.text = text;
    (adopt(node, std::move(children)), ...);
    return node;
  }

  Node make_number(Kind kind, int64_t number) const {
    Node node = make(kind);
    node.number = number;
    return node;
  }

  // Statements

  /// Reads up to the name of a tag that is one of `endings`. With no endings, it reads the rest of the source.
  Node block(std::string_view endings) {
    Node node = make(Kind::block);
    while (peek().kind != Token::Kind::end) {
      const Token& token = tokens_[next_++];
      if (token.kind == Token::Kind::text) {
        adopt(node, make(Kind::string, token.text));
      } else if (token.kind == Token::Kind::open_output) {
        adopt(node, expression());
        close_tag();
      } else if (sees(endings)) {
        return node;
      } else {
        adopt(node, nested(&Parser::statement));
      }
    }
    if (!endings.empty()) refuse(fmt::format("an '{}' is missing", split_at(endings, ' ').back()));
    return node;
  }

  Node statement() {
    if (skip("if")) return branch();
    if (skip("for")) return loop();
    if (skip("set")) return assignment();
    if (sees("elif else endif endfor")) refuse(fmt::format("'{}' is out of place", peek().text));
    refuse(fmt::format("Reel lacks the tag '{}'", name()));
  }

  Node branch() {
    Node node = make(Kind::branch, "", disjunction());
    close_tag();
    adopt(node, block("elif else endif"));
    if (skip("elif")) {
      adopt(node, nested(&Parser::branch));
      return node;
    }
    if (skip("else")) {
      close_tag();
      adopt(node, block("endif"));
    } else {
      adopt(node, make(Kind::block));
    }
    expect("endif");
    close_tag();
    return node;
  }

  std::string target_name() {
    if (sees("loop")) refuse("Reel lacks assignment to 'loop'");
    return variable_name();
  }

  Node loop() {
    Node node = make(Kind::loop, target_name());
    Node lacking;
    while (skip(",")) {
      target_name();
      lacking = make(Kind::lacking, "loops over several variables");
    }
    expect("in");
    adopt(node, disjunction());
    if (skip("if")) lacking = make(Kind::lacking, "loops with a condition", expression());
    if (sees("recursive")) refuse("Reel lacks recursive loops");
    close_tag();

    if (++loop_depth_ > max_loop_depth) refuse(fmt::format("loops nest more than {} deep", max_loop_depth));
    adopt(node, block("else endfor"));
    --loop_depth_;
    if (sees("else")) refuse("Reel lacks 'else' in a loop");
    expect("endfor");
    close_tag();
    if (lacking.kind == Kind::lacking) return lacking;
    return node;
  }

  Node assignment() {
    const std::string target = target_name();
    Node node = skip(".") ? make(Kind::set_member, member_name(), variable(target)) : make(Kind::set, target);
    if (!skip("=")) refuse("Reel lacks 'set' with a block or with several variables");
    adopt(node, expression());
    if (node.kind == Kind::set) note_assignment(target);
    close_tag();
    return node;
  }

  /// Of a member to set, or of a keyword argument. transformers rejects those that start with an underscore.
  std::string member_name() {
    std::string text = name();
    if (text.starts_with('_')) refuse(fmt::format("the name '{}' starts with an underscore", text));
    return text;
  }

  Node variable(const std::string& text) {
    if (loop_depth_ == 0) used_outside_loops_.insert(text);
    deepest_read_[text] = std::max(deepest_read_[text], loop_depth_);
    return make(Kind::variable, text);
  }

  void note_assignment(const std::string& target) {
    if (deepest_read_[target] > loop_depth_ && !used_outside_loops_.contains(target)) {
      set_late_.emplace(target, peek().line);
    }
    if (loop_depth_ == 0) used_outside_loops_.insert(target);
  }

  // Expressions

  Node expression() { return nested(&Parser::conditional); }

  Node conditional() {
    Node node = disjunction();
    while (skip("if")) {
      Node condition = disjunction();
      Node otherwise = skip("else") ? expression() : make(Kind::undefined);
      node = make(Kind::conditional, "", std::move(condition), std::move(node), std::move(otherwise));
    }
    return node;
  }

  /// Operands with any of `operators` between them, grouped from the left.
  Node chain(Kind kind, std::string_view operators, Node (Parser::*operand)()) {
    Node left = (this->*operand)();
    while (sees(operators)) {
      const std::string symbol = take();
      Node right = (this->*operand)();
      left = make(kind, symbol, std::move(left), std::move(right));
    }
    return left;
  }

  Node disjunction() { return chain(Kind::either, "or", &Parser::conjunction); }

  Node conjunction() { return chain(Kind::both, "and", &Parser::negation); }

  Node negation() { return skip("not") ? make(Kind::negation, "", nested(&Parser::negation)) : comparison(); }

  bool sees_comparison() const { return sees("== != < <= > >= in") || (sees("not") && sees("in", 1)); }

  Node comparison() {
    Node left = sum();
    if (!sees_comparison()) return left;
    const bool is_negated = skip("not");
    const std::string symbol = take();
    Node node = make(Kind::binary, symbol, std::move(left), sum());
    if (sees_comparison()) refuse("Reel lacks chains of comparisons");
    if (is_negated) return make(Kind::negation, "", std::move(node));
    return node;
  }

  Node sum() { return chain(Kind::binary, "+ -", &Parser::concatenation); }

  Node concatenation() { return chain(Kind::binary, "~", &Parser::product); }

  Node product() { return chain(Kind::binary, "* / // %", &Parser::power); }

  Node power() { return chain(Kind::binary, "**", &Parser::filtered); }

  Node filtered() {
    Node node = signed_operand();
    while (sees("| is")) {
      const bool is_filter = take() == "|";
      node = is_filter ? filter(std::move(node)) : test(std::move(node));
    }
    return node;
  }

  Node filter(Node input) {
    const std::string text = name();
    if (!is_among(text, filters_of_jinja)) refuse(fmt::format("Jinja has no filter '{}'", text));
    // These two give a generator, which can be read only once. With `list` straight after them that cannot show.
    const bool needs_list = is_among(text, "selectattr rejectattr");
    Node node = make(Kind::filter, text, std::move(input));
    if (skip("(")) read_arguments(node);
    if (needs_list && !(sees("|") && sees("list", 1))) {
      return make(Kind::lacking, fmt::format("the filter '{}' with no 'list' after it", text), std::move(node));
    }
    return node;
  }

  Node test(Node input) {
    const bool is_negated = skip("not");
    const std::string text = name();
    if (!is_among(text, tests_of_jinja)) refuse(fmt::format("Jinja has no test '{}'", text));
    Node node = make(Kind::test, text, std::move(input));
    // One argument needs no parentheses, as in `x is equalto 3`.
    const bool sees_word = peek().kind != Token::Kind::symbol && peek().kind != Token::Kind::close;
    if (skip("(")) {
      read_arguments(node);
    } else if (sees("[ {") || (sees_word && !sees("else or and"))) {
      adopt(node, postfix());
    }
    if (is_negated) return make(Kind::negation, "", std::move(node));
    return node;
  }

  /// With integers as the only numbers, -x is 0 - x.
  Node signed_operand() {
    if (!sees("+ -")) return postfix();
    const std::string sign = take();
    return make(Kind::binary, sign, make_number(Kind::integer, 0), nested(&Parser::signed_operand));
  }

  Node postfix() {
    Node node = primary();
    while (sees(". [ (")) {
      const std::string symbol = take();
      if (symbol == ".") {
        node = dotted(std::move(node));
      } else if (symbol == "[") {
        node = subscript(std::move(node));
      } else {
        node = make(Kind::call, "", std::move(node));
        read_arguments(node);
      }
    }
    return node;
  }

  Node dotted(Node object) {
    if (peek().kind == Token::Kind::integer) return make(Kind::member, "", std::move(object), integer());
    const std::string text = name();
    if (!skip("(")) return make(Kind::member, "", std::move(object), make(Kind::string, text));
    Node node = make(Kind::method, text, std::move(object));
    read_arguments(node);
    return node;
  }

  Node subscript(Node object) {
    Node start = sees(":") ? make(Kind::none) : expression();
    if (!skip(":")) {
      expect("]");
      return make(Kind::member, "", std::move(object), std::move(start));
    }
    Node stop = sees(": ]") ? make(Kind::none) : expression();
    Node step = skip(":") && !sees("]") ? expression() : make(Kind::none);
    expect("]");
    return make(Kind::slice, "", std::move(object), std::move(start), std::move(stop), std::move(step));
  }

  void read_arguments(Node& call) {
    std::set<std::string> keywords;
    while (has_item(call.children.size() == 1, ")")) {
      if (sees("* **")) refuse("Reel lacks arguments with * or **");
      if (!sees("=", 1)) {
        if (!keywords.empty()) refuse("an argument with no name follows one with a name");
        adopt(call, expression());
        continue;
      }
      const std::string keyword = member_name();
      if (!keywords.insert(keyword).second) refuse(fmt::format("the argument '{}' is given twice", keyword));
      expect("=");
      adopt(call, make(Kind::keyword, keyword, expression()));
    }
  }

  Node primary() {
    if (peek().kind == Token::Kind::integer) return integer();
    if (peek().kind == Token::Kind::string) return string();
    if (skip("true True")) return make_number(Kind::boolean, 1);
    if (skip("false False")) return make_number(Kind::boolean, 0);
    if (skip("none None")) return make(Kind::none);
    if (skip("(")) return parenthesized();
    if (skip("[")) return list();
    if (skip("{")) return dict();
    if (peek().kind != Token::Kind::name) refuse_token("a value");
    return variable(variable_name());
  }

  Node integer() {
    const std::string digits = take();
    int64_t number = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc()) {
      refuse("Reel lacks integers of more than 64 bits");
    }
    return make_number(Kind::integer, number);
  }

  /// Strings that stand side by side are one.
  Node string() {
    std::string text;
    while (peek().kind == Token::Kind::string) text += take();
    return make(Kind::string, text);
  }

  Node parenthesized() {
    if (skip(")")) return make(Kind::lacking, "tuples");
    Node first = expression();
    if (skip(")")) return first;
    Node tuple = make(Kind::lacking, "tuples", std::move(first));
    while (has_item(false, ")")) adopt(tuple, expression());
    return tuple;
  }

  Node list() {
    Node node = make(Kind::list);
    while (has_item(node.children.empty(), "]")) adopt(node, expression());
    return node;
  }

  Node dict() {
    Node node = make(Kind::lacking, "dicts in braces");
    while (has_item(node.children.empty(), "}")) {
      if (peek().kind != Token::Kind::string) refuse("Reel lacks dicts in braces");
      string();
      expect(":");
      adopt(node, expression());
    }
    return node;
  }

  std::vector<Token> tokens_;
  size_t next_ = 0;
  int recursion_ = 0;
  int loop_depth_ = 0;
  std::set<std::string> used_outside_loops_;
  std::map<std::string, int> deepest_read_;  ///< the most loops around any read of a name so far
  std::map<std::string, int> set_late_;
};

}  // namespace

Program parse(std::string_view source) { return Parser(tokenize(source)).run(); }

}  // namespace reel::text::jinja
