#include <sys/resource.h>

#include <csignal>

#include "testing.h"

namespace {

std::string file_of(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

}  // namespace

TEST_CASE("tensors of every dtype and layout survive a file") {
  const Scratch scratch;
  const NamedTensors tensors{{"view", transpose(f32({1, 2, 3, 4, 5, 6}, {2, 3}), 0, 1)},
                             {"scalar", f64({0.1}, {})},
                             {"größe", i64({-1, 5})},
                             {"flags", f32({1, 0, 1}) > 0},
                             {"empty", zeros({0, 4})}};
  save_tensors(tensors, scratch / "all");
  const NamedTensors loaded = load_tensors(scratch / "all");
  REQUIRE(loaded.size() == tensors.size());
  for (const auto& [name, x] : tensors) {
    CHECK(loaded.at(name).dtype() == x.dtype());
    CHECK_THAT(loaded.at(name), Near(x, 0));
  }
}

TEST_CASE("a file written by the format's rules opens even when it is misaligned") {
  const Scratch scratch;
  const std::string header = R"({"x":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}} )";
  CHECK_THAT(load_tensors(scratch.write("x", file_of(header, {"\0\0\x80\x3f\0\0\0\xc0", 8}))).at("x"), Near({1, -2}));
}

TEST_CASE("a header that breaks the format's rules is refused") {
  const Scratch scratch;
  const auto opening = [&](const std::string& header) {
    load_tensors(scratch.write("bad", file_of(header, "12345678")));
  };
  CHECK_THROWS_WITH(opening(R"({"x":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})"), Says("4 bytes follow"));
  CHECK_THROWS_WITH(opening(R"({"x":{"dtype":"F32","shape":[1],"data_offsets":[4,8]}})"), Says("offsets"));
  CHECK_THROWS_WITH(opening(R"({"x":{"dtype":"F32","shape":[-2],"data_offsets":[0,8]}})"), Says("sizes"));
  CHECK_THROWS_WITH(opening(R"({"x":{"dtype":"F8_E5M2","shape":[8],"data_offsets":[0,8]}})"), Says("F8_E5M2"));
  CHECK_THROWS_WITH(opening(R"({"__metadata__":{"reel.version":"3"}})"), Says("version is '3'"));
  CHECK_THROWS_WITH(opening("[]"), Says("bad", "object"));
  CHECK_THROWS_WITH(load_tensors(scratch / "absent"), Says("absent", "No such file"));
}

TEST_CASE("narrow integers are read as i64 and what is passed over is not looked at") {
  const Scratch scratch;
  const std::string header = R"({"a":{"dtype":"I32","shape":[1],"data_offsets":[0,4]},
      "b":{"dtype":"U8","shape":[2],"data_offsets":[4,6]}, "c":{"dtype":"I8","shape":[1],"data_offsets":[6,7]},
      "odd":{"dtype":"F8_E5M2","shape":[1],"data_offsets":[7,8]}, "w":{"dtype":"F32","shape":[],"data_offsets":[8,12]}})";
  const std::string path = scratch.write("x", file_of(header, {"\xFE\xFF\xFF\xFF\x01\xFF\x80?\0\0\x80\x3f", 12}));
  TensorFiles files({path});
  CHECK(cat({files.read("a"), files.read("b"), files.read("c")}).to_vector<int64_t>() == Ids{-2, 1, 255, -128});
  CHECK_THROWS_WITH(files.read("odd"), Says("F8_E5M2"));

  ParameterStore params;
  const Tensor w = params.root().parameter("w", {}, init::constant(0));
  load(params, path, {.allow_extra = {"a", "b", "c", "odd"}});
  CHECK_THAT(w, Near({1}));
  files.rename("odd", "w");
  CHECK_THROWS_WITH(load(params, files, {.allow_extra = {"a", "b", "c"}}), Says("F8_E5M2"));
  CHECK_THROWS_WITH(TensorFiles({path, path}), Says("'a' too"));
}

TEST_CASE("16-bit floats are read as f32") {
  const Scratch scratch;
  const std::string bytes(
      "\x00\x3C"
      "\x00\xC1"
      "\xFF\x7B"
      "\x01\x80"
      "\x00\x04"
      "\x00\xFC"
      "\x00\x7E"
      "\x20\xC0",
      16);
  const std::string path = scratch.write("halves", file_of(R"({"h":{"dtype":"F16","shape":[7],"data_offsets":[0,14]},)"
                                                           R"("b":{"dtype":"BF16","shape":[],"data_offsets":[14,16]}})",
                                                           bytes));
  CHECK_THAT(load_tensors(path).at("h"), Near({1, -2.5, 65504, -0x1p-24, 0x1p-14, -inf, not_a_number}, 0));
  ParameterStore params({.dtype = DType::f64});
  const Tensor b = params.root().parameter("b", {}, init::constant(0));
  load(params, path, {.allow_extra = {"h"}});
  CHECK_THAT(b, Near({-2.5}, 0));
}

TEST_CASE("a file that is cut or altered at any byte is refused by name or gives the same tensors") {
  const Scratch scratch;
  save_tensors({{"w", f32({1, 2, 3})}}, scratch / "good");
  const std::string bytes = read_file(scratch / "good");
  for (size_t at = 0; at < bytes.size(); ++at) {
    CHECK_THROWS_WITH(load_tensors(scratch.write("cut", bytes.substr(0, at))), Says("/cut"));
    std::string altered = bytes;
    altered[at] ^= 1;
    try {
      const NamedTensors loaded = load_tensors(scratch.write("altered", altered));
      CHECK_THAT(loaded.at("w"), Near({1, 2, 3}, 0));
    } catch (const Error& error) {
      CHECK_THAT(error.what(), Says("/altered"));
    }
  }
}

TEST_CASE("a write that fails at any byte leaves the old file whole and nothing beside it") {
  const Scratch scratch;
  const std::string path = scratch.write("file", "old"), bytes(40, 'n');
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  size_t refused = 0;
  for (rlim_t size = 0; size < bytes.size(); ++size) {
    const rlimit limit{size, before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
    try {
      write_file(path, bytes);
    } catch (const Error&) {
      ++refused;
    }
  }
  setrlimit(RLIMIT_FSIZE, &before);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  CHECK(refused == bytes.size());
  CHECK(read_file(path) == "old");
  CHECK(std::distance(std::filesystem::directory_iterator(scratch / ""), {}) == 1);
}

TEST_CASE("save keeps a file's mode and follows a link") {
  namespace fs = std::filesystem;
  const Scratch scratch;
  const std::string path = scratch.write("private", "old");
  const fs::perms mode = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, mode);
  fs::create_symlink("private", scratch / "link");
  fs::create_symlink("link", scratch / "link to the link");
  save_tensors({{"x", f32({1})}}, scratch / "link to the link");
  CHECK(fs::is_symlink(scratch / "link"));
  CHECK(fs::status(path).permissions() == mode);
  CHECK_THAT(load_tensors(path).at("x"), Near({1}));

  fs::create_symlink("circle", scratch / "circle");
  CHECK_THROWS_WITH(save_tensors({}, scratch / "circle"), Says("circle"));
}

TEST_CASE("a huge file of junk is refused from its first bytes") {
  const Scratch scratch;
  const std::string path = scratch.write("junk", "junk, and then a hole");
  std::filesystem::resize_file(path, int64_t{1} << 40);  // more than any memory holds
  CHECK_THROWS_WITH(load_tensors(path), Says("junk", "not a safetensors file"));
}

TEST_CASE("a file of 40000 tensors opens") {  // a cost that is quadratic in them takes minutes under a sanitizer
  const Scratch scratch;
  NamedTensors tensors;
  for (int i = 0; i < 40'000; ++i) tensors[std::to_string(i)] = full({}, i);
  save_tensors(tensors, scratch / "many");
  CHECK_THAT(load_tensors(scratch / "many").at("39999"), Near({39'999}));
}
