# This script moves each build folder that was copied from the user's checkout. CMake stores absolute paths there, so
# the copy would refuse to configure, or would build and test the user's own files. The user's options stay as they are.
move_cmake_build() (
    cd "${1%/*}" || exit
    old_build=$(sed -n 's/^CMAKE_CACHEFILE_DIR:INTERNAL=//p' CMakeCache.txt)
    case $old_build/ in "$SHEARPIN_ORIGIN"/*) ;; *) exit ;; esac
    here=$(pwd -P)
    [ "$here" != "$old_build" ] || exit
    # Replace each mention of the user's checkout. awk's `index` takes the path as text, and not as a pattern.
    new_root=${here%"${old_build#"$SHEARPIN_ORIGIN"}"} awk '{
        old = ENVIRON["SHEARPIN_ORIGIN"]; line = ""
        while ((at = index($0, old)) > 0) {
            line = line substr($0, 1, at - 1) ENVIRON["new_root"]; $0 = substr($0, at + length(old))
        }
        print line $0
    }' CMakeCache.txt >CMakeCache.moved && mv CMakeCache.moved CMakeCache.txt
    find . -type d \( -name CMakeFiles -o -name '*-subbuild' \) -prune -exec rm -rf {} +
    find . -name CTestTestfile.cmake -exec rm {} +
    cmake .
)

find . -maxdepth 4 -name '.?*' -prune -o -name node_modules -prune -o -name _deps -prune -o -name CMakeCache.txt -print |
    while IFS= read -r cmake_cache; do move_cmake_build "$cmake_cache" </dev/null; done >/dev/null 2>&1
