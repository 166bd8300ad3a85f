#include <reel/models/text/chat_template.h>
#include <reel/models/text/internal/jinja/limits.h>

#include <array>
#include <ctime>
#include <thread>

#include "testing.h"

// The expected texts are those of transformers' apply_chat_template, with jinja2 3.1.6.

using namespace reel::text;

namespace {

const std::vector<Turn> three_turns{
    {"system", " Be brief.\n"}, {"user", "Café?"}, {"assistant", "<think>\nHm.\n</think>\n\nOui."}};

constexpr std::string_view tagged_turns = R"({{ bos_token }}
{% for m in messages %}
  {% if m.role not in ['system', 'user', 'assistant'] %}
    {{ raise_exception('Who is ' + m.role + '?') }}
  {% endif %}
  {{- '[' + m['role'] + '] ' + m.content | trim + eos_token }}
{% endfor %}
{% if add_generation_prompt %}[assistant]{% endif %}
)";

ChatTemplate chat_of(std::string_view source) {
  return ChatTemplate(source, {{"bos_token", "<s>"}, {"eos_token", "</s>"}});
}

std::string rendered(std::string_view source) { return chat_of(source).render(three_turns); }

std::string copies_of(size_t count, std::string_view text) {
  std::string all;
  for (size_t i = 0; i < count; ++i) all += text;
  return all;
}

/// A source, and a part of the message that refuses it.
using Refusals = std::vector<std::pair<std::string, std::string>>;

}  // namespace

TEST_CASE("a chat template writes the turns and opens the assistant's if asked to") {
  const ChatTemplate chat = chat_of(tagged_turns);
  CHECK(chat.render({{"system", " Be brief.\n"}, {"user", "Café?"}}) ==
        "<s>\n[system] Be brief.</s>\n[user] Café?</s>\n[assistant]");
  CHECK(chat.render({{"user", ""}}, false) == "<s>\n[user] </s>\n");
}

TEST_CASE("a chat template never evaluates what a turn says") {
  const std::string text = "{{ 1 + 1 }}\r\n  {% if %} {# \\n";
  CHECK(chat_of("{{ messages[0].content }}").render({{"user", text}}) == text);
}

TEST_CASE("a chat template refuses a conversation that is empty or is not UTF-8 or makes it raise an exception") {
  const ChatTemplate chat = chat_of(tagged_turns);
  CHECK_THROWS_WITH(chat.render({}), Says("no turns"));
  CHECK_THROWS_WITH(chat.render({{"user", "a"}, {"user", "\xFF"}}), Says("turn 2", "UTF-8"));
  CHECK_THROWS_WITH(chat.render({{"cat", "a"}}), Says("line 4", "Who is cat?"));
  CHECK_THROWS_WITH(ChatTemplate("", {{"bos_token", "\xFF"}}), Says("bos_token", "UTF-8"));
}

TEST_CASE("a chat template drops the whitespace that Jinja drops") {
  CHECK(rendered("") == "");
  CHECK(rendered("a\n") == "a");
  CHECK(rendered("a\n\n") == "a\n");
  CHECK(rendered("a\r\nb\rc\r\n") == "a\nb\nc");
  CHECK(rendered("  {% if true %}\n  a\n  {% endif %}\nb") == "  a\nb");
  CHECK(rendered("a  {% if true %} \nb{% endif %}") == "a   \nb");
  CHECK(rendered("  {{ 1 }}\n  {{ 2 }}") == "  1\n  2");
  CHECK(rendered("{{ 1 }}  {% if true %}a{% endif %}") == "1  a");
  CHECK(rendered("a \n\u3000{{- 1 -}} \n\u00A0b") == "a1b");
  CHECK(rendered("  {%+ if true +%}\na{% endif %}") == "  \na");
  CHECK(rendered("a\n\t{# {{ b }} #}\nc {#- d -#} e") == "a\nce");
  CHECK(rendered("{ a } }} {{ '}}' }}{") == "{ a } }} }}{");
}

TEST_CASE("a chat template reads strings as Python does") {
  CHECK(rendered(R"({{ 'a\n\t\\\'' "\"b" }})") == "a\n\t\\'\"b");
  CHECK(rendered(R"({{ '\x41\u00e9\U0001F600\q' }})") == "Aé😀\\q");
  CHECK(rendered("{{ 'a\r\nb\\\nc' }}") == "a\nbc");
}

TEST_CASE("a chat template's operators bind and round as in Jinja") {
  CHECK(rendered("{{ 1 + 2 * 3 }} {{ 7 - 2 - 1 }} {{ 'a' ~ 2 * 3 }}") == "7 4 a6");
  CHECK(rendered("{{ -7 // 2 }} {{ -7 % 2 }} {{ 7 % -2 }} {{ true + true }}") == "-4 1 -1 2");
  CHECK(rendered("{{ ' a ' + ' b ' | trim }}|{{ not 1 == 2 }}|{{ not x is defined }}") == " a b|True|True");
  CHECK(rendered("{{ 0 or 'a' }} {{ 1 and none }} {{ false and x.y }} {{ 1 or 0 and 0 }}") == "a None False 1");
  CHECK(rendered("{{ 1 if false }}|{{ 1 if [] else 2 if ' ' else 3 }}") == "|2");
  CHECK(rendered("{{ 1 == true }} {{ '1' != 1 }} {{ [1, [2]] == [1] + [[2]] }} {{ 2 <= 1 }}") ==
        "True True True False");
  CHECK(rendered("{{ 'é' in 'café' }} {{ 2 not in [1] }} {{ 'role' in messages[0] }} {{ 1 in x }}") ==
        "True True True False");
}

TEST_CASE("a chat template treats what is undefined as Jinja does") {
  CHECK(rendered("{{ x }}|{{ x ~ 1 }}|{{ x | length }}|{{ x == y }}|{{ x is none }}") == "|1|0|True|False");
  CHECK(rendered("{{ messages[3] is defined }} {{ messages[0].name is defined }} {{ none.a is defined }}") ==
        "False False False");
  CHECK(rendered("{% for i in x %}a{% endfor %}{{ x is iterable }}") == "True");
  CHECK(rendered("{{ tools is defined }} {{ documents }} {{ strftime_now is defined }}") == "True None True");
  CHECK(rendered("{{ x | default('a') }} {{ none | default('a') }} {{ '' | default('a', true) }}") == "a None a");
  CHECK(rendered("{{ messages[0].get('name') }} {{ messages[0].get('role', 1) }}") == "None system");
}

TEST_CASE("a chat template measures and slices and strips strings by their characters") {
  CHECK(rendered("{{ 'é日😀' | length }} {{ 'é日😀'[-1] }} {{ 'é日😀'[::-1] }} {{ 'é日😀'[1:9] }}") == "3 😀 😀日é 日😀");
  CHECK(rendered("{{ 'abcdef'[-2::-2] }} {{ 'abcdef'[-9:2] }} {{ 'abcdef'[4:2] }}|{{ 'abcdef'[:-9:-1] }}") ==
        "eca ab |fedcba");
  CHECK(rendered(R"({{ '\u3000\x1c a\u200b\x85' | trim }}|{{ ' a '.lstrip() }}|{{ 'éèaé'.strip('é') }})") ==
        "a\u200B|a |èa");
  CHECK(rendered("{{ 'a,,b,'.split(',') | join('|') }} {{ 'a,b,c'.split(',', 1) | last }}") == "a||b| b,c");
  CHECK(rendered("{{ 'aaa'.replace('aa', 'b') }} {{ 'aaa' | replace('a', '', 2) }} {{ 'ab'.endswith('b') }}") ==
        "ba a True");
  CHECK(rendered(R"({{ messages[-1].content.split('</think>')[-1].lstrip('\n') }})") == "Oui.");
}

TEST_CASE("what a chat template sets in a loop lasts for one pass unless it is in a namespace") {
  CHECK(rendered("{% set a = 0 %}{% for i in [1, 2] %}{{ a }}{% set a = i %}{{ a }}{% endfor %}{{ a }}{{ i }}") ==
        "01020");
  CHECK(rendered("{% if true %}{% set messages = messages[1:] %}{% endif %}{{ messages[0].role }}") == "user");
  CHECK(rendered("{% set n = namespace(a=0) %}{% for i in [1, 2] %}{% set n.a = n.a + i %}{% endfor %}{{ n.a }}") ==
        "3");
  CHECK(rendered("{% set n = namespace() %}{% set n.me = [n] %}{% set n.a = 1 %}{{ n.me[0].a }}") == "1");
}

TEST_CASE("a chat template has loops and branches and filters and tests") {
  CHECK(rendered("{% for m in messages[::-1] %}{{ loop.index }}{{ loop.revindex0 }}{{ m.role[0] }} {% endfor %}") ==
        "12a 21u 30s ");
  CHECK(rendered("{% for i in [1, 2] %}{% for j in [3] %}{{ loop.last }}{% endfor %}{{ loop.last }}{% endfor %}") ==
        "TrueFalseTrueTrue");
  CHECK(rendered("{% for i in range(5, 0, -2) %}{{ loop.previtem }}<{{ i }}>{{ loop.nextitem }} {% endfor %}") ==
        "<5>3 5<3>1 3<1> ");
  CHECK(rendered("{% for i in range(3) %}{% if i == 0 %}a{% elif i == 1 %}b{% else %}c{% endif %}{% endfor %}") ==
        "abc");
  CHECK(rendered("{{ (messages | selectattr('role', 'equalto', 'user') | list | first).content }}") == "Café?");
  CHECK(rendered("{{ 0 is false }} {{ true is number }} {{ true is integer }} {{ messages[0] is mapping }}") ==
        "False True False True");
}

TEST_CASE("a chat template can write today's date") {
  const auto today = [] {
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    std::array<char, 64> text{};
    return std::string(text.data(),
                       std::strftime(text.data(), text.size(), "%d %b %Y, %B %m%%", localtime_r(&now, &local)));
  };
  // Midnight may pass in between.
  const std::string before = today();
  const std::string text = rendered("{{ strftime_now('%d %b %Y, %B %m%%') }}");
  CHECK((text == before || text == today()));
}

TEST_CASE("syntax that is wrong or that Reel lacks is refused when a chat template is read") {
  const Refusals refusals{{"a\n\n{% macro f() %}{% endmacro %}", "line 3: Reel lacks the tag 'macro'"},
                          {"{% for m in messages %}{% break %}{% endfor %}", "'break'"},
                          {"{% for m in messages %}{% else %}{% endfor %}", "'else' in a loop"},
                          {"{% set a %}b{% endset %}", "'set' with a block"},
                          {"{% set n._a = 1 %}", "underscore"},
                          {"{% set loop = 1 %}", "'loop'"},
                          {"{{ self }}", "'self'"},
                          {"{{ 1.5 }}", "decimal integers"},
                          {"{{ 9223372036854775808 }}", "64 bits"},
                          {"{{ 1 < 2 < 3 }}", "chains of comparisons"},
                          {"{{ 1, 2 }}", "tuples"},
                          {"{{ '\\101' }}", "escape \\1"},
                          {"{{ '\\ud800' }}", "no character"},
                          {"{{ false and x | shout }}", "no filter 'shout'"},
                          {"{{ f(a=1, a=2) }}", "given twice"},
                          {"{% if x %}", "'endif' is missing"},
                          {"{% if x %}{% endfor %}", "'endfor' is out of place"},
                          {"{{ 1 + }}", "expected a value"},
                          {"{{ x", "no closing }}"},
                          {"{{ 'x }}", "no closing quote"},
                          {"{# x", "comment has no end"},
                          {"\xFF", "UTF-8"}};
  for (const auto& refusal : refusals) CHECK_THROWS_WITH(chat_of(refusal.first), Says(refusal.second));
}

TEST_CASE("an operation that is wrong or that Reel lacks is refused only when a chat template comes to it") {
  const Refusals refusals{{"{{ messages | tojson(indent=2) }}", "filter 'tojson'"},
                          {"{{ 1 is odd }}", "test 'odd'"},
                          {"{{ 'a'.upper() }}", "method 'upper'"},
                          {"{{ 'a b'.split() }}", "method 'split' on a string with no arguments"},
                          {"{{ lipsum() }}", "function 'lipsum'"},
                          {"{{ strftime_now('%c') }}", "'%c'"},
                          {"{{ messages[0].items is defined }}", "attribute 'items'"},
                          {"{{ ''.__class__ }}", "attribute '__class__'"},
                          {"{{ messages }}", "write a list"},
                          {"{{ 1 in (1, 2) }}", "tuples"},
                          {"{{ {'a': {'b': 1}} }}", "dicts"},
                          {"{{ 1 / 2 }}", "operator '/'"},
                          {"{{ 9223372036854775807 + 1 }}", "64 bits"},
                          {"{{ messages | selectattr('role') | first }}", "no 'list' after it"},
                          {"{% for k, v in x %}{% endfor %}", "several variables"},
                          {"{% for m in messages if m %}{% endfor %}", "with a condition"},
                          {"{% for m in messages %}{% set a = loop %}{% endfor %}", "'loop' as a value"},
                          {"{% for t in tools %}{% endfor %}", "items of none"},
                          {"{{ 'a' + pad_token }}", "the undefined 'pad_token'"},
                          {"{{ x.y }}", "the undefined 'x'"},
                          {"{% set messages.a = 1 %}", "only a namespace"},
                          {"{{ 1 % 0 }}", "divides by 0"},
                          {"{{ 'a'[::0] }}", "step of a slice"}};
  for (const auto& refusal : refusals) {
    const ChatTemplate chat = chat_of("{% if add_generation_prompt %}" + refusal.first + "{% endif %}a");
    CHECK(chat.render(three_turns, false) == "a");
    CHECK_THROWS_WITH(chat.render(three_turns), Says("line 1", refusal.second));
  }
}

TEST_CASE("a chat template is refused where Jinja would hide a given variable from a loop") {
  const std::string source = "{% for i in [1] %}{{ bos_token }}{% endfor %}{% set bos_token = 'a' %}";
  CHECK_THROWS_WITH(rendered(source), Says("'bos_token' after a loop has read it"));
  CHECK(rendered("{{ bos_token }}" + source) == "<s><s>");
}

TEST_CASE("a chat template that is too long or too deep is refused") {
  CHECK(rendered(copies_of(jinja::max_source_bytes, "a")).size() == jinja::max_source_bytes);
  CHECK_THROWS_WITH(chat_of(copies_of(jinja::max_source_bytes + 1, "a")), Says("the limit is 262144"));
  CHECK_THROWS_WITH(chat_of("{{ " + copies_of(jinja::max_name_bytes + 1, "a") + " }}"), Says("more than 128 bytes"));
  CHECK_THROWS_WITH(chat_of(copies_of(jinja::max_loop_depth + 1, "{% for a in b %}")), Says("more than 16 deep"));

  constexpr size_t levels = 10'000;
  CHECK(rendered("{{ 0" + copies_of(50, " + 1") + " }}") == "50");
  for (const char* level : {"(", "[", "-", "not ", "f(", "a[", "1 + ", "a or ", "a.", "1 if a else "}) {
    CHECK_THROWS_WITH(chat_of("{{ " + copies_of(levels, level) + "a }}"), Says("more than 64 deep"));
  }
  for (const char* level : {" | trim", "[0]", "()", " if a"}) {
    CHECK_THROWS_WITH(chat_of("{{ a" + copies_of(levels, level) + " }}"), Says("more than 64 deep"));
  }
  for (const char* level : {"{% if a %}", "{% elif a %}"}) {
    CHECK_THROWS_WITH(chat_of("{% if a %}" + copies_of(levels, level)), Says("more than 64 deep"));
  }
}

TEST_CASE("a chat template that takes too many steps or too much memory is refused") {
  // n.a starts as a megabyte of text, and n.b as a list.
  const auto repeating = [](int count, const std::string& body) {
    return "{% set n = namespace(a='a', b=[1]) %}{% for i in range(20) %}{% set n.a = n.a + n.a %}{% endfor %}"
           "{% for i in range(" +
           std::to_string(count) + ") %}" + body + "{% endfor %}";
  };
  const Refusals refusals{
      {repeating(100'001, ""), "more than 100000 items"},
      {repeating(100'000, copies_of(200, "{{ '' }}")), "more than 10000000 steps"},
      {repeating(1, "{{ n.a + 'b' in n.a + n.a }}"), "more than 10000000 steps"},
      {repeating(50, "{% set n.b = [n.b, n.b] %}") + "{{ n.b == n.b }}", "more than 10000000 steps"},
      {repeating(100'000, "{% set n.b = [n.b] %}") + "{{ n.b == n.b }}", "lists nest more than 64 deep"},
      {repeating(50, "{% set n.a = n.a ~ n.a %}"), "more than 16777216 bytes"},
      {repeating(50, "{% set n.b = n.b + n.b %}"), "more than 16777216 bytes"},
      {repeating(50, "{{ n.a }}"), "more than 16777216 bytes"},
      {repeating(1, "{{ n.a[:50].replace('a', n.a) }}"), "more than 16777216 bytes"},
      {repeating(300, "{% set n.b = n.b + [n.a ~ i] %}"), "together have more than 268435456 bytes"}};
  for (const auto& refusal : refusals) CHECK_THROWS_WITH(rendered(refusal.first), Says(refusal.second));
}

TEST_CASE("a chat template takes thousands of turns and megabytes of text up to its limits") {
  const ChatTemplate chat = chat_of(tagged_turns);
  const bool has_all_turns =
      chat.render(std::vector<Turn>(10'000, {"user", "a"}), false) == "<s>\n" + copies_of(10'000, "[user] a</s>\n");
  CHECK(has_all_turns);
  const std::string text = copies_of(1'000'000, "Café?");
  const bool has_all_text = chat.render({{"user", text}}, false) == "<s>\n[user] " + text + "</s>\n";
  CHECK(has_all_text);
  CHECK_THROWS_WITH(chat.render(std::vector<Turn>(jinja::max_turns + 1)), Says("100001 turns"));
  CHECK_THROWS_WITH(chat.render(std::vector<Turn>(3, {"user", text})),
                    Says("conversation has more than 16777216 bytes"));
}

TEST_CASE("threads may share a chat template") {
  const ChatTemplate chat = chat_of(tagged_turns);
  const std::vector<Turn> turns(1000, {"user", "a"});
  std::string theirs;
  std::thread other([&] { theirs = chat.render(turns); });
  const std::string ours = chat.render(turns);
  other.join();
  CHECK(ours == theirs);
}
