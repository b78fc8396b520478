px4_add_module(
	MODULE modules__airschool
	MAIN airschool
	SRCS airschool.cpp policy.c self_test.c
	EXTERNAL
)

# The policy's arithmetic must stay in the order in which it was checked. Its tests of equality are meant.
set_source_files_properties(policy.c self_test.c PROPERTIES COMPILE_OPTIONS "-fno-unsafe-math-optimizations;-Wno-float-equal")
