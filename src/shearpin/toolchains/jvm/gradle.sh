# This script gives Gradle a user home in which the build cache is off and the tests are recorded. A `--build-cache`
# flag in any script wins over Gradle's variables and properties, but not over an init script, and Gradle finds those in
# its user home. Everything else in the new home is a link into the user's own, so that settings and downloads stay in use.
#
# The exception is `caches`. It is a real folder, in which only `modules-2`, the downloads, is a link. If
# `caches` itself were a link, Gradle could neither compile a Kotlin script nor start its configuration cache.
# `caches` is kept for the next check, which then starts faster.
make_gradle_home() (
    real_home=${GRADLE_USER_HOME:-$HOME/.gradle}
    mkdir -p "$1/caches" "$real_home" && cd "$real_home" && mkdir -p caches/modules-2 wrapper jdks || exit
    find "$1" -mindepth 1 -maxdepth 1 ! -name caches -exec rm -rf {} + && rm -rf "$1/caches/modules-2" || exit
    mkdir "$1/init.d" || exit
    for entry in * init.d/* caches/modules-2; do
        if [ -e "$entry" ] && [ "$entry" != init.d ] && [ "$entry" != caches ]; then
            ln -s "$PWD/$entry" "$1/$entry"
        fi
    done
    cp "$SHEARPIN_PROBES/jvm/record-tests.gradle" "$1/init.d/zz-record-tests.gradle"
    # Gradle runs init scripts in alphabetical order. This one comes last, so that it wins over the user's own.
    cat >"$1/init.d/zz-shearpin.gradle" <<'GROOVY'
settingsEvaluated { settings ->
    settings.buildCache.local.enabled = false
    settings.buildCache.remote?.enabled = false
}
GROOVY
)

if make_gradle_home "$SHEARPIN_REPORTS-gradle-home"; then
    export GRADLE_USER_HOME="$SHEARPIN_REPORTS-gradle-home"
fi
