// Old releases of TensorFlow include this header, which googletest 1.11 merged into another.
#pragma once

#include <gmock/gmock-matchers.h>
