"""This package stores and runs the exam: the tests that a second agent, the examiner, writes from the goal alone.

A wrong fix can fit the visible tests, but rarely fits tests that its author has not seen. So the builder must
never be able to read the exam. Its files are therefore kept as text in the run's folder, which a sandbox hides.
They never enter the run's store, whose objects the builder can read, nor the judge's own workspace, where a
later check could print what was left of them.

    collection.py    picks the exam's files from what the examiner wrote
    exam.py          holds those files, and lists the tests in them
    editing.py       takes tests out of the files, and lays the files over a snapshot
    exam_runner.py   runs the project's checks with the files in place
    outcome.py       matches the runner's results with the exam's tests
    mistakes.py      recognises a failure that is the examiner's own fault
    grading.py       drops the unusable tests at the start, and gives the result for a snapshot
    shown_test.py    describes the one failing test that is shown
"""
