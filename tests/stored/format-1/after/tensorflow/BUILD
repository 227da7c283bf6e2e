cc_library(
    name = "a",
    deps = [":new"],
    alwayslink = True,
)

cc_library(name = "old")

cc_library(name = "new")
