// The files are put together here by the format's description. `./run.sh parity npy` exchanges real ones with NumPy.
#include "testing.h"

using namespace std::string_literals;

namespace {

std::string npy(const std::string& descr, const std::string& shape, const std::string& elements,
                const std::string& fortran = "False") {
  std::string header = "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }";
  header.resize(117, ' ');
  return "\x93NUMPY\x01\x00\x76\x00"s + header + "\n" + elements;
}

Tensor loaded(const std::string& bytes) { return load_npy(Scratch().write("x.npy", bytes)); }

}  // namespace

TEST_CASE("load_npy reads each order and width") {
  CHECK_THAT(loaded(npy("'<f4'", "()", "\x00\x00\xc0\x3f"s)), Near(full({}, 1.5), 0));
  CHECK_THAT(loaded(npy("'>f2'", "(1,)", "\xc1\x00"s)), Near(f32({-2.5}), 0));
  CHECK_THAT(loaded(npy("'>i2'", "(2L,)", "\x01\x00\xff\xfe"s)), Near(i64({256, -2}), 0));
  CHECK_THAT(loaded(npy("'|u1'", "(2, 3)", "\x01\x02\x03\x04\x05\xff", "True")),
             Near(i64({1, 3, 5, 2, 4, 255}, {2, 3}), 0));
  CHECK(loaded(npy("'|b1'", "(3,)", "\x00\x01\x07"s)).to_vector<bool>() == std::vector{false, true, true});
  CHECK(loaded(npy("'<f8'", "(0, 4)", "")).shape() == Shape{0, 4});
}

TEST_CASE("save_npy writes the format's bytes and any tensor comes back") {
  const Scratch scratch;
  save_npy(f32({1.5}), scratch / "x.npy");
  CHECK(read_file(scratch / "x.npy") == npy("'<f4'", "(1,)", "\x00\x00\xc0\x3f"s));
  for (const Tensor& x : {transpose(noise({2, 3}), 0, 1), i64({INT64_MIN}, {}), noise({5}) > 0, zeros({0})}) {
    save_npy(x, scratch / "x.npy");
    CHECK(load_npy(scratch / "x.npy").dtype() == x.dtype());
    CHECK_THAT(load_npy(scratch / "x.npy"), Near(x, 0));
  }
}

TEST_CASE("load_npy names the file and what is wrong with it") {
  CHECK_THROWS_WITH(loaded(""), Says("x.npy", "not a .npy file"));
  CHECK_THROWS_WITH(loaded("PK\x03\x04 and so on"), Says(".npz"));
  CHECK_THROWS_WITH(loaded(npy("'|O'", "(1,)", "12345678")), Says("dtype is |O"));
  CHECK_THROWS_WITH(loaded(npy("[('a', '<f4')]", "(1,)", "1234")), Says("named fields"));
  CHECK_THROWS_WITH(loaded(npy("'<f4'", "(2,)", "1234")), Says("takes 8 bytes", "4 follow"));
  CHECK_THROWS_WITH(loaded(npy("'<f4'", "(4611686018427387904, 4)", "")), Says("takes"));
  CHECK_THROWS_WITH(loaded(npy("'<f4'", "(-1,)", "")), Says("shape is damaged"));
  CHECK_THROWS_WITH(loaded(npy("'|u1'", "(1, 1, 1, 1, 1, 1, 1, 1, 1)", "1")), Says("8 dimensions"));
  CHECK_THROWS_WITH(loaded(npy("'<u8'", "(1,)", std::string(8, '\xff'))), Says("too large for i64"));
  const std::string whole = npy("'<f4'", "(1,)", "1234");
  for (size_t size = 0; size < whole.size(); size += 3) CHECK_THROWS_AS(loaded(whole.substr(0, size)), Error);
}
