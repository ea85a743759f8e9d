# This shim records the tests that JUnit's consoles run. Any other program runs unchanged.
# `shim_console` becomes JUnit's version, 4 or 5, once an argument names a console. `shim_previous` is the
# previous argument, if that is an option which takes a value.
shim_console= shim_previous= shim_classes=${CLASSPATH:-.} shim_own_reports=
for shim_word; do
    case $shim_console:$shim_previous:$shim_word in
    ::org.junit.runner.JUnitCore) shim_console=4 ;;
    ::org.junit.platform.console.ConsoleLauncher | :-jar:*junit-platform-console*.jar) shim_console=5 ;;
    :-jar:*) break ;;
    :-cp:* | :-classpath:* | :--class-path:*) shim_classes=$shim_word ;;
    ::--class-path=*) shim_classes=${shim_word#*=} ;;
    5:--reports-dir:*) shim_own_reports=$shim_word ;;
    5::--reports-dir=*) shim_own_reports=${shim_word#*=} ;;
    5::discover | 5::engines | 5::--list-engines | 5::-h | 5::--help | 5::--version) exec java "$@" ;;
    esac
    case $shim_word in -jar | -cp | -classpath | --class-path | --reports-dir) shim_previous=$shim_word ;; *) shim_previous= ;; esac
done
[ -n "$shim_console" ] && make_report_folder java || exec java "$@"
stop_probing

if [ $shim_console = 5 ]; then
    [ -n "$shim_own_reports" ] || exec java "$@" "--reports-dir=$shim_folder"
    # The console accepts only one folder for reports. So keep the user's, and copy new reports from it.
    java "$@"
    shim_status=$?
    find "$shim_own_reports" -name 'TEST-*.xml' -newer "$shim_folder/cwd" -exec cp {} "$shim_folder" \; 2>/dev/null
    exit $shim_status
fi

# JUnit 4's console writes no report, so start it from a class that adds a listener. If that class does not compile,
# or compiles for a newer Java than this one, the printed output is read instead.
javac -J-XX:TieredStopAtLevel=1 -proc:none -implicit:none -cp "$shim_classes" -d "$shim_folder" \
    "${0%/*}/../jvm/ShearpinJUnit4.java" >/dev/null 2>&1 &&
    java -Xint -cp "$shim_classes:$shim_folder" 'org.junit.runner.ShearpinJUnit4$CanLoad' >/dev/null 2>&1 ||
    { rm -rf "$shim_folder" && exec java "$@"; }
for shim_word; do
    shift
    if [ "$shim_word" = org.junit.runner.JUnitCore ]; then
        # Of several class paths, Java uses the last.
        set -- "$@" -cp "$shim_classes:$shim_folder" "-Dshearpin.recording=$shim_folder.events"
        shim_word=org.junit.runner.ShearpinJUnit4
    fi
    set -- "$@" "$shim_word"
done
exec java "$@"
