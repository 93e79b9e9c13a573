# Read by CPack. Everything runs without LLVM, so the package only recommends it.
set(SHLIBDEPS_EXECUTABLE dpkg-shlibdeps -xlibllvm14)
