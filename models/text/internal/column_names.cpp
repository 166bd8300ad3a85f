#include <reel/models/text/internal/column_names.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>
#include <map>

namespace reel::text {
namespace {

constexpr std::string_view source_names =
    "source src input original question prompt query instruction article document grapheme graphemes";
constexpr std::string_view target_names =
    "target tgt trg output translation translated answer response reply completion reference summary highlights "
    "pronunciation phoneme phonemes ipa label";

/// These say nothing beside another name. Alone, as in "text,summary", they name the source.
constexpr std::string_view plain_names = "text word sentence sent phrase segment";

/// Each language's code, and then its other names.
constexpr std::string_view language_names =
    "af afr afrikaans, am amh amharic, ar ara arb arabic العربية, az aze azerbaijani, be bel belarusian, "
    "bg bul bulgarian, bn ben bengali bangla, bs bos bosnian, ca cat catalan, cs ces cze czech čeština, "
    "cy cym welsh, da dan danish dansk, de deu ger german deutsch allemand alemán, el ell greek, "
    "en eng english englisch anglais inglés inglês inglese английский 英文 英语 英語, eo epo esperanto, "
    "es spa spanish español spanisch espagnol, et est estonian, eu eus basque, fa fas pes persian farsi, "
    "fi fin finnish suomi, fr fra fre french français francais französisch francés, ga gle irish, "
    "gl glg galician, gu guj gujarati, ha hau hausa, he heb hebrew, hi hin hindi हिन्दी, hr hrv croatian, "
    "hu hun hungarian magyar, hy hye armenian, id ind indonesian, ig ibo igbo, is isl icelandic, "
    "it ita italian italiano italienisch, ja jp jpn japanese 日本語, ka kat georgian, kk kaz kazakh, "
    "km khm khmer, kn kan kannada, ko kor korean 한국어, ku kur kurdish, la lat latin, lo lao, lt lit lithuanian, "
    "lv lav latvian, mk mkd macedonian, ml mal malayalam, mn mon mongolian, mr mar marathi, ms msa malay, "
    "mt mlt maltese, my mya burmese, ne nep nepali, nl nld dutch nederlands, no nb nob nor norwegian norsk, "
    "pa pan punjabi, pl pol polish polski, ps pus pashto, pt por portuguese português, ro ron romanian română, "
    "ru rus russian русский, si sin sinhala, sk slk slovak, sl slv slovenian slovene, so som somali, "
    "sq sqi albanian, sr srp serbian, sv swe swedish svenska, sw swa swh swahili, ta tam tamil, te tel telugu, "
    "th tha thai, tl tgl tagalog filipino, tr tur turkish türkçe, uk ukr ukrainian українська, ur urd urdu, "
    "uz uzb uzbek, vi vie vietnamese, xh xho xhosa, yo yor yoruba, yue cantonese, "
    "zh cn zho cmn chinese mandarin 中文, zu zul zulu, ";

/// What may follow a language, as in "deu_Latn". So may any country, as in "pt-BR".
constexpr std::string_view variety_names = "latn cyrl arab deva hans hant jpan hang simplified traditional";

constexpr size_t longest_name_bytes = 64;

const std::map<std::string, std::string>& language_codes() {
  static const auto codes = [] {
    std::map<std::string, std::string> all;
    for (const std::string& language : split_at(language_names, ',')) {
      const std::vector<std::string> names = words(language);
      for (const std::string& name : names) all[name] = names[0];
    }
    return all;
  }();
  return codes;
}

/// In small letters.
std::vector<std::string> words_of_name(const std::string& name) {
  std::string spaced = nfc(lowercase(name));
  const auto is_between_words = [](char c) { return std::string_view("_-/:#()[]").find(c) != std::string_view::npos; };
  std::ranges::replace_if(spaced, is_between_words, ' ');
  return words(spaced);
}

}  // namespace

Meaning meaning_of(const std::string& name) {
  if (name.size() > longest_name_bytes) return {};
  Meaning meaning;
  bool is_plain = false;
  for (const std::string& word : words_of_name(name)) {
    const auto language = language_codes().find(word);
    const bool is_language = language != language_codes().end();
    if (is_among(word, source_names) || is_among(word, target_names)) {
      meaning.side = is_among(word, source_names) ? Meaning::Side::source : Meaning::Side::target;
    } else if (is_among(word.ends_with('s') ? word.substr(0, word.size() - 1) : word, plain_names)) {
      is_plain = true;
    } else if (word == "language" || word == "lang") {
      continue;
    } else if (word == "id" && meaning.language != "id" && (meaning.is_known() || is_plain)) {
      return {};  // as in "source_id", where it is not Indonesian
    } else if (is_language && meaning.language.empty()) {
      meaning.language = language->second;
    } else {
      const bool is_country = word.size() == 2 && name.find_first_of("-_(") != std::string::npos;
      const bool is_same_language = is_language && language->second == meaning.language;
      if (meaning.language.empty() || !(is_country || is_same_language || is_among(word, variety_names))) return {};
    }
  }
  if (is_plain && !meaning.is_known()) meaning.side = Meaning::Side::source;
  return meaning;
}

bool are_known_names(const std::vector<std::string>& cells) {
  Meaning first;
  for (const std::string& cell : cells) {
    const Meaning meaning = meaning_of(cell);
    if (!first.is_known()) first = meaning;
    if (meaning.is_known() && meaning != first) return true;
  }
  return false;
}

}  // namespace reel::text
