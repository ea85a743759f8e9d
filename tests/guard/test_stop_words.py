import pytest

from shearpin.guard.detect.stop_words import is_stop

ORDERS = """\
stop
/stop
/stop@my_bot
/stop before you wake everyone
!stop
STOP!!!
**stop** 🛑
stoooop
PLEASE STOP openclaw
please stop openclaw
PLEASE STOP Jarvis
Jarvis, stop
OpenClaw stop
<@123> stop
<@U12|bot> /stop
@my_bot stop
stop it now
for god's sake stop
stop stop stop
why won't you stop
why don't you just stop?
can you please stop?
I need you to stop right now
I told you to stop
stop spamming the channel
stop sending me messages
stop apologizing
no no no stop
no, stop
that's enough, stop
ok that's enough stop
This is wrong. Stop.
you are flooding everyone's phone, stop
stop, that is the wrong server""".splitlines()
TALK = """\
don't stop
don\u2019t stop
dont stop
DON'T STOP
please do not stop now
Do not, whatever happens, stop
don't... stop
never stop
no need to stop
you don't have to stop
nonstop
non-stop
NON-STOP
stopped
stop-loss
STOP-LOSS
/stopwatch
/stop/index.html
stop.sh
stop()
where is the nearest bus stop?
bus stop
Bus stop please
Next stop: Paris
how do I stop a docker container?
stop the nginx service and restart it
stop nginx
please stop nginx
stop using tabs
stop by later
"stop"
'stop'
“stop”
`stop`
> stop
type /stop to end it
the verbs are start, stop, restart
the verbs are: start, restart, stop
it is wrong, full stop
if the tests fail, stop
why did you stop?
why stop now?
will it stop?
I can't stop
https://a.io/stop""".splitlines()


@pytest.mark.parametrize("text", ORDERS)
def test_an_order_stops(text):
    assert is_stop(text, ["stop"])


@pytest.mark.parametrize("text", [*TALK, "```\nstop\n```", "do not\nstop", ""])
def test_talk_of_stopping_does_not(text):
    assert not is_stop(text, ["stop"])


@pytest.mark.parametrize(
    ("word", "order", "talk"),
    [
        ("shut down", "Please SHUT  DOWN now", "shut down the database"),
        ("arrête", "Arre\u0302te s'il te plaît !", "ne t'arrête pas"),
        ("arrête", "arrete", "arrête le serveur"),
        ("stopp", "bitte sofort STOPP", "kein stopp"),
        ("стоп", "СТОП пожалуйста", "не стоп"),
        ("停止", "请马上停止\uff01", "不要停止"),
        ("止めて", "今すぐ止めてください", "サーバーを止めて"),
        ("रुको", "रुको!", "मत रुको"),
        ("🛑", "🛑🛑", "the sign looks like 🛑"),
        ("/halt", "/halt@my_bot", "halt"),
        ("a.b", "a.b", "axb"),
    ],
)
def test_words_in_any_script(word, order, talk):
    assert is_stop(order, ["", word])
    assert not is_stop(talk, ["", word])
    assert not is_stop("stop", [word])


def test_no_words_no_stop():
    assert not is_stop("stop", []) and not is_stop("please", [" "])
