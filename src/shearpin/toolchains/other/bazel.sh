# Bazel would answer from a cache that the user's own builds fill. Its flag goes after the command's name.
shim_seen=
for shim_word; do
    shift
    set -- "$@" "$shim_word"
    case $shim_seen:$shim_word in
    :test | :coverage) shim_seen=yes && set -- "$@" --nocache_test_results ;;
    :build | :run | :query | :help) shim_seen=yes ;;
    esac
done
exec "${0##*/}" "$@"
