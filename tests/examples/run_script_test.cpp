#include "shell.h"

TEST_CASE_METHOD(Shell, "run.sh says that a system is too old before it installs anything") {
  scratch.write("bin/dpkg-query", "#!/bin/sh\nexit 1\n");
  scratch.write("bin/sudo", "#!/bin/sh\nexec \"$@\"\n");
  scratch.write("bin/apt-get", "#!/bin/sh\n[ $1 = update ] || echo installed >&2\n[ $1 = update ]\n");
  scratch.write("bin/apt-cache",
                "#!/bin/sh\n[ $2 = libfmt-dev ] && echo \"  Candidate: $FMT\" || echo '  Candidate: 1:99'\n");
  const std::string build = "chmod +x bin/*; PATH=$PWD/bin:$PATH '" REEL_SOURCE "/run.sh' build";
  CHECK_THAT(complaint("export FMT=8.1.1+ds1-2; " + build), Says("too old", "libfmt-dev 8.1.1", "needs 9"));
  CHECK_THAT(run("export FMT=10.1.1+ds1-4; " + build).err, Says("installed"));
}
