cc_library(
    name = "a",
    deps = [":old"],
)

cc_library(name = "old")

cc_library(name = "new")
