# This script notes when the check starts. The reader then tells Surefire's new reports from those of an earlier run.
: >"$SHEARPIN_REPORTS/maven-start"
