#include <reel/models/text/internal/abbreviations.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>

namespace reel::text {
namespace {

/// Something always follows these.
constexpr std::string_view leading_abbreviations =
    "mr mrs ms messrs dr prof rev hon gov sen capt col lt sgt vs cf viz approx incl excl e.g i.e "
    "hr frl dipl ing bzw ca vgl ggf evtl inkl zzgl exkl sog bspw bzgl gem geb engl z.b d.h u.a v.a z.t "
    "mme mlle mmes env sra srta sres dra ud uds dott avv dhr mevr bijv ул проф им т.е";

/// A number follows these. Before anything else, some of them are words.
constexpr std::string_view abbreviations_of_numbers =
    "no nos nr num núm pp fig figs vol ch chap sec art para eq tab tel ext est abs abb bd kap pág стр рис max min "
    "jan feb mar apr jun jul aug sep sept oct okt nov dec dez";

/// These may end a sentence.
constexpr std::string_view other_abbreviations =
    "etc inc ltd co corp bros jr sr st mt ft ave blvd rd dept univ al gen rep mm cm lb lbs oz hrs "
    "usw str fr mio mrd tsd std jh chr allg urspr zzt enz ecc тыс млн млрд руб др гг";

/// In capitals, these start a sentence far more often than they follow an abbreviation.
constexpr std::string_view openers =
    "a an the this that these those there he she it they we you i his her their our my but and however then when if in "
    "on at after what who why how do please one two three four five some several many people "
    "der die das ein eine einer einige es er sie wir ich aber und dann danach im am auf zwei drei vier mehrere viele "
    "le la les un une il elle ils elles nous je ce mais deux el los las una pero dos het een hij он она они мы это";

/// German puts a stop after an ordinal, and one of these before it.
constexpr std::string_view before_ordinals =
    "am im vom zum zur beim ins ab bis der die das den dem des ein eine einem einen einer eines jeden jedem jede jeder "
    "sein seine seinem seinen seiner seines ihr ihre ihrem ihren ihrer ihres mein meine meinem meinen meiner unser "
    "unserem unseren unserer";

constexpr std::string_view after_ordinals =
    "januar jänner februar märz april mai juni juli august september oktober november dezember jan feb okt nov dez "
    "jahrhundert jahrhunderts jh geburtstag stock etage platz klasse auflage weltkrieg liga bundesliga";

bool is_digits(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string::npos;
}

/// Such as "J", "U.S" and "Ph.D", but not a link.
bool is_initials(const std::string& word) {
  const std::vector<std::string> parts = split_at(word, '.');
  const size_t longest = parts.size() > 1 ? 2 : 1;
  return std::ranges::all_of(parts, [&](const std::string& part) {
    const std::u32string letters = code_points(part);
    const auto has_case = [](char32_t c) { return is_capital(c) || is_small_letter(c); };
    return !letters.empty() && letters.size() <= longest && std::ranges::all_of(letters, has_case);
  });
}

/// Such as "km", "xiv" and "3", which have no vowel or are a Roman number.
bool is_unspeakable(const std::string& word) {
  return word.find_first_not_of("bcdfghjklmnpqrstvwxz0123456789.") == std::string::npos ||
         word.find_first_not_of("ivx") == std::string::npos;
}

/// Such as "3" and "24.12", but not a year.
bool may_be_ordinal(const std::string& word) {
  constexpr size_t most_digits = 3;
  return std::ranges::all_of(split_at(word, '.'),
                             [](auto& part) { return is_digits(part) && part.size() <= most_digits; });
}

}  // namespace

bool is_opener(const std::string& word) { return lowercase(word) != word && is_among(lowercase(word), openers); }

bool stop_belongs_to_word(const WordsAtStop& words) {
  const std::string last = lowercase(words.last);
  const std::string next = lowercase(words.next);
  const bool is_before_number = is_digits(next.substr(0, 1));
  const bool is_before_opener = is_opener(words.next);
  if (is_among(last, leading_abbreviations)) return true;
  if (is_before_number && is_among(last, abbreviations_of_numbers)) return true;
  if (is_initials(last) || is_among(last, other_abbreviations)) return !is_before_opener;
  const bool is_before_small_letter = !next.empty() && is_small_letter(code_points(words.next)[0]);
  if (is_before_small_letter && (is_unspeakable(last) || is_among(last, abbreviations_of_numbers))) return true;
  if (!may_be_ordinal(last) || is_before_opener) return false;
  return is_among(lowercase(words.before_last), before_ordinals) || is_among(next, after_ordinals);
}

}  // namespace reel::text
