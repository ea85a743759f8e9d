# This script gives Gradle a user home in which the build cache is off and the tests are recorded. A `--build-cache`
# flag in any script wins over Gradle's variables and properties, but not over an init script, and Gradle finds those in
# its user home. Everything else in the new home is a link into the user's own, so that settings and downloads stay in use.
make_gradle_home() (
    real_home=${GRADLE_USER_HOME:-$HOME/.gradle}
    rm -rf "$1" && mkdir -p "$1/init.d" "$real_home" && cd "$real_home" && mkdir -p caches wrapper jdks || exit
    for entry in * init.d/*; do
        if [ -e "$entry" ] && [ "$entry" != init.d ]; then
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
    # Gradle cannot make the key store of its configuration cache behind a link, and needs none if it is given a key.
    export GRADLE_ENCRYPTION_KEY="${GRADLE_ENCRYPTION_KEY:-$(head -c 16 /dev/urandom | base64)}"
fi
