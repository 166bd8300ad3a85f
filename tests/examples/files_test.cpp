// The files that `train` is given.
#include "shell.h"

TEST_CASE_METHOD(Shell, "every form of a corpus trains the same model") {
  scratch.write("a.src", "say \"one\"\ntwo and a\nthree\n");
  const std::string command = "reel train --out model --overwrite --hidden 8 --steps 1 --train ";
  REQUIRE(run(command + "a.src a.tgt").status == 0);
  const std::string expected = read_file(scratch / "model/model.safetensors");
  const auto check_same = [&](const std::string& files) {
    const Outcome outcome = run(command + files);
    INFO(files << ": " << outcome.err);
    CHECK((outcome.status == 0 && read_file(scratch / "model/model.safetensors") == expected));
  };
  const auto check_same_table = [&](const std::string& bytes, const std::string& flags = "") {
    INFO(bytes);
    scratch.write("table", bytes);
    check_same("table " + flags);
  };
  check_same("<(gzip <a.src) <(cat a.tgt)");
  check_same("- < <(paste a.src a.tgt | head -1 | gzip; paste a.src a.tgt | tail -2 | gzip; head -c 9 /dev/zero)");
  check_same("<(echo Numbers; echo '# a few'; echo $'English\\tGerman'; paste a.src a.tgt)");
  check_same("<(paste <(seq 3) a.src <(seq 7 9) a.tgt)");
  check_same(R"(<(paste a.src a.tgt | sed 's/^/\xEF\xBB\xBF/'))");
  check_same(R"(<(paste a.src a.tgt | sed 's/\t/ ||| /'))");
  check_same(R"(<(paste a.src a.tgt | tr '\n' '\r'))");
  check_same(R"(<(sed 's/ /\xC2\xA0 /' a.src) a.tgt)");
  check_same_table(",en,de\n0,\"say \"\"one\"\"\",eins\n1,two and a,zwei\n2,three,drei\n");
  check_same_table("target,source\neins,\"say \"\"one\"\"\"\nzwei,two and a\ndrei,three\n", "--header");
  check_same_table("\"say \"\"one\"\"\"\teins\n\"two and\na\"\tzwei\nthree\tdrei\n");
  check_same_table(
      "Numbers;;\r\nID;Wort;Word\r\n1;eins;\"say \"\"one\"\"\"\r\n2;zwei;two and a\r\n;;\r\n3;drei;three\r\n",
      "--columns word,wort");
  check_same_table(R"({"translation": {"en": "say \"one\"", "de": "eins"}}
      {"translation": {"en": "two and a", "de": "zwei"}}
      {"translation": {"en": "three", "de": "drei"}})");
  CHECK_THAT(run(command + "table").err, Says("the first pair is 'say \"one\"' to 'eins'"));
}

TEST_CASE_METHOD(Shell, "a file that could be misread is refused with its cause") {
  const auto refusal = [&](const std::string& files) {
    return complaint("reel train --out m --hidden 2 --steps 1 --train " + files);
  };
  CHECK_THAT(refusal("<(paste a.* | gzip; printf x; paste a.* | gzip | tail -c +2)"), Says("gzip", "damaged"));
  CHECK_THAT(refusal("<(paste a.* | gzip; paste a.*)"), Says("not gzip"));
  CHECK_THAT(refusal("<(echo; cat a.src) <(cat a.tgt; echo)"), Says("shifted"));
  CHECK_THAT(refusal("<(paste a.*) --train <(paste a.*)"), Says("look like tables"));
  CHECK_THAT(refusal(R"(<(printf '1\ta\t7\tb\n2\tNote:\tmind\t8\tc\n') --columns 2,4)"), Says("line 2", "5 cells"));
  CHECK_THAT(refusal(R"(<(echo '<?xml version="1.0"?><tmx>'))"), Says("TMX"));
  CHECK_THAT(refusal(R"(<(echo '[{"de": "a", "en": "b"}]'))"), Says("JSON Lines"));
  CHECK_THAT(refusal(R"(<(printf '\xFD7zXZ\0\0'))"), Says("xz"));
  CHECK_THAT(refusal(R"(<(printf 'BZh91AY&SY\x80'))"), Says("bzip2"));
  CHECK_THAT(refusal("<(tar cz a.src)"), Says("tar archive"));
  CHECK_THAT(refusal(R"(<(printf '\xFF\xFEa\0'))"), Says("UTF-16"));
  CHECK_THAT(refusal(R"(<(printf 'PK\3\4\0'))"), Says("workbook"));
}

TEST_CASE_METHOD(Shell, "a corpus that a model would not learn as it was meant is refused") {
  const auto refusal = [&](const std::string& files) {
    const Outcome outcome = run("reel train --out m --hidden 2 --steps 1 --train " + files);
    CHECK(outcome.status == 1);
    return outcome.err;
  };
  CHECK_THAT(refusal(R"(<(printf 'de,en\na,b\n') --dev <(printf 'en,de\nb,a\n'))"),
             Says("dev pairs from 'en'", "--columns"));
  CHECK_THAT(refusal(R"(<(printf '▅\t▅\n') --src-tokens subword)"), Says("no text to learn subwords from"));
  CHECK_THAT(refusal("a.src a.tgt --dev a.src a.tgt --dev-metric bleu"), Says("BLEU would be 0"));

  const std::string long_pairs =
      "<(paste a.*; for i in 1 2; do echo \"$(seq 300 | xargs)\"$'\\t'x; done) --src-tokens char";
  CHECK_THAT(refusal(long_pairs), Says("2 of the 5 training pairs", "--drop-long"));
  CHECK(run("reel train --out m --hidden 2 --steps 1 --drop-long --train " + long_pairs).status == 0);
}

TEST_CASE_METHOD(Shell, "a file of lines past the limit is refused without being read to its end") {
  scratch.write("line", std::string(2 << 20, 'x') + "\ty\n");
  const std::string lines = "<(for i in $(seq 40); do cat line 2>&- || exit; done; touch read)";
  for (const std::string& files : {lines, lines + " <(seq 40)"}) {
    CHECK_THAT(complaint("reel train --out m --train " + files), Says("65536 bytes"));
    CHECK_FALSE(std::filesystem::exists(scratch / "read"));
  }
}
