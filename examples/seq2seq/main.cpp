#include <reel/command.h>

int main(int argc, char** argv) { return reel::seq2seq::run_command(argc, argv); }
