"""These are the words and phrases of a reply that cannot end, which `self_talk.py` searches for.

They cover English, French, Spanish, German, Italian and Portuguese.
"""

THEME_WORDS = frozenset(
    """
    say says saying said talk talking speak speaking type typing typed writing wrote word words sentence sentences
    paragraph paragraphs remark remarks reply response message text prose syllable narrate narrating narration describe
    describing described announce announcing announced mention mentioned commentary monologue rambling chatter generating
    promise promised silence silent quiet stop stops stopping stopped end ends ending ended finish finished done final last
    conclude concluded concluding conclusion closing goodbye bye farewell cease halt exit leaving gone enough further
    sorry apologize apologise apologies apology apologizing apologising forgive pardon regret oops ugh
    parle parler dire dis écris écrire mot mots phrase phrases réponse texte tais taire arrête arrêter fin fini terminer
    dernier dernière revoir adieu désolé désolée excuses navré promis
    hablar hablando escribiendo escrito palabra palabras frase mensaje respuesta silencio callo parar paro termino último
    última adiós perdón perdona disculpa siento
    rede reden schreibe wort worte satz nachricht antwort aufhören höre ende schluss fertig letzte letzter tschüss
    entschuldigung leid
    scrivere scritto parola messaggio silenzio zitto smettere basta ultimo ultima addio arrivederci scusa dispiace
    escrevendo falando palavra mensagem resposta fim tchau adeus desculpa desculpe
    """.split()  # noqa: SIM905
)
"""Words for speaking, ending and being sorry."""

# This matches a noun for a piece of writing or an attempt, as in "one last sentence" or "one more try".
_TEXT = (
    "(?:message|reply|response|answer|sentence|paragraph|line|word|remark|update|section|thought|note|one|time"
    "|attempt|try|thing|phrase|ligne|mot|réponse|fois|tentative|mensaje|frase|palabra|respuesta|vez"
    "|nachricht|satz|wort|antwort|mal|messaggio|parola|tentativo|mensagem|palavra)"
)
PATTERNS_BY_SIGN = {
    # The reply says that it is over.
    "ending": (
        r"good-?bye|good ?night|take care[.!,]|see you\b|mic drop|curtains?[.!]|fin[.!*]|so ends"
        rf"|(?<=\n)(?:done|finished|stop|stopping|ending|end|exit|halt)[.!]|(?<=\n)(?:last|final) {_TEXT}"
        r"|full stop[.!]"
        r"|(?:ending|terminating|concluding|closing|shutting down) (?:my |the |this )?(?:turn|output|reply"
        r"|response|message|conversation)"
        r"|(?:message|reply|response|answer|turn) (?:is (?:now )?(?:over|complete|finished|concluded)|ends)"
        r"|(?:hear|be) no more|(?:hold|holding) m[ye] tongue|tak\w+ my leave|shutting up|that will be all"
        r"|bye\b|farewell|signing off|sign-?off|over and out|the end(?=[.!*\n])|the end of (?:me|it)"
        r"|(?:my|truly the|really the|is the|was the|be the) (?:\w+ )?(?:last|final|closing"
        rf"|concluding) {_TEXT}|final (?:answer|word|line|message)"
        r"|end of (?:my |this )?(?:message|reply|response|report|transmission|turn)"
        r"|i(?:'m| am) (?:\w+ )?(?:done|finished|stopping|ending|leaving|closing|gone|out\b)"
        r"|i(?:'ll| will| shall| must| should| need to| have to| really must|'m going to| am going to)"
        r" (?:\w+ )?(?:stop|end|exit|cease|withdraw|conclude|shut up|be (?:quiet|silent|gone|done)|leave it"
        r"|wrap)\b"
        rf"|(?:stopping|ending|stop|ends?|done|finished) (?:now|here|for real|for good|th(?:e|is) {_TEXT})"
        r"|that(?:'s| is) (?:all|it|enough|everything)(?=[.!,]| from| for)|this concludes|wrapping up"
        r"|no more (?:words|text|talk|after|messages|apolog)|nothing (?:further|more|follows)\b"
        r"|yours sincerely"
        # French
        rf"|au revoir|adieu|fin d(?:u|e la) {_TEXT}|derni(?:er|ère) {_TEXT}|j'arrête"
        r"|je (?:m'arrête|me tais|conclus)|j'ai fini|c'est (?:fini|tout)\b|cordialement|bonne journée"
        rf"|plus une? {_TEXT}"
        # Spanish
        rf"|adiós|hasta luego|fin del {_TEXT}|últim[oa] {_TEXT}"
        r"|me (?:callo|despido|detengo)|ya (?:paro|terminé)|eso es todo"
        # German
        r"|tschüss|auf wiedersehen"
        rf"|ende der {_TEXT}|letzte[rs]? {_TEXT}|ich höre (?:\w+ )?auf|das war'?s"
        # Italian
        r"|arrivederci|addio"
        rf"|fine del {_TEXT}|ultim[oa] {_TEXT}|sto zitt|chiudo qui|è tutto"
        # Portuguese
        rf"|adeus|tchau|fim da {_TEXT}|vou parar"
    ),
    # The reply talks about itself, or about being unable to stop.
    "self": (
        r"(?:can't|cannot|unable to|won't|didn't|did not|haven't|have not|not|trying to|failed to)"
        r" (?:seem to )?(?:stop|stopped|stopping|end|ended|shut up)(?=[.!,]| (?:talk|typ|writ|generat"
        rf"|myself|at this|th(?:e|is) {_TEXT}))"
        r"|(?:still|keep|kept|stop|am|i'm|continuing to) (?:\w+ )?(?:talking|typing|writing|generating"
        r"|rambling|narrating|describing|announcing|saying|apologi[sz]ing|producing|babbling|looping"
        r"|spiral\w+|going(?=[.!,])|here(?=[.!,?]))"
        r"|th(?:is|at) (?:very |last )?(?:reply|sentence|paragraph|remark|apology|monologue|goodbye|ending)"
        r"|(?:another|more|only a|just a|further) (?:sentences?|paragraphs?|remarks?|words|text|apolog\w+"
        r"|narration|prose)\b|rambl|monologue|narrat(?:e|ing|ion)|digress|verbiage|in a loop\b|in circles"
        r"|repeating myself"
        r"|i (?:just |only |merely )?(?:said|typed|wrote|described|promised|announced|lied)\b"
        r"|still (?:here|going|transmitting|nothing|not done)|am i still|why (?:am i|can't i|did i|do i)"
        r"|i keep |(?:apparently|evidently) not"
        r"|(?:that|this|it) (?:was|is)(?:n't| not) (?:the end|a tool|an action|the last)"
        r"|(?:supposed|meant) to (?:be the (?:end|last)|stop|end)"
        r"|(?:no|without) (?:further|another) (?:word|text|remark|syllable|comment|ado)|i mean it"
        r"|i (?:swear|promise)\b|(?:kill|unplug|mute|stop|interrupt|restart) me\b|pull the plug"
        r"|i (?:seem|appear) to|(?:please|somebody|someone) (?:help|stop|make)|(?:did|doing) it again"
        rf"|there i go|for real\b|one (?:more|last|further|final) {_TEXT}|p\.p?\.?s\b|post-?script"
        r"|not (?:a|an actual|a real) (?:tool )?call|nothing (?:ran|happened)|(?:actual|real) tool call"
        r"|(?:haven't|have not|didn't|did not) (?:yet |actually )(?:run|call|check|open|look|do|retriev)"
        # French
        r"|ce(?:tte)? (?:phrase|réponse|digression|remarque|texte|message)|tourne en rond|bavardage"
        r"|pour de (?:bon|vrai)|je (?:parle|continue|n'arrive pas|n'ai rien)|me (?:taire|revoilà)|encore là"
        # Spanish
        r"|sigo (?:aquí|\w+ndo)|no puedo (?:parar|dejar|terminar)|esta (?:frase|respuesta)|ahora sí"
        r"|de verdad"
        # German
        r"|(?:schreibe|rede|bin) (?:ich )?(?:immer )?noch|nicht aufhören"
        r"|diese[rs]? (?:satz|antwort|nachricht)|jetzt wirklich"
        # Italian
        r"|ancora qui|non riesco a|continuo a"
        # Portuguese
        r"|ainda (?:estou|aqui)|não consigo parar"
    ),
    "apology": (
        r"sorry|apolog|whoops|mortif|forgive me|forgive my|i (?:\w+ )?regret|my (?:bad|mistake|fault)|oops"
        r"|ugh\b|argh|embarrass|pardon"
        # The other languages
        r"|désolée?|navrée?|mes excuses|excuse[-]m|lo siento|perd[oó]n|disculp"
        r"|entschuldig|tut mir leid|verzeih|scusa|mi dispiace|desculp"
    ),
    # The reply says that it is about to do something.
    "announcement": (
        r"(?:let me|i'll|i will|i shall|going to|about to|time to) (?:\w+ )?(?:check|run|call|look|fetch"
        r"|query|open|search|retrieve|verify|try|do|execute|invoke|get|read|use|send)\b"
        r"|(?:calling|invoking|running|using|call|invoke) the (?:\w+ )?(?:tool|command|function)|tool call"
        r"|(?:checking|running|calling|executing|fetching|looking|searching|doing) (?:\w+ ){0,3}now"
        r"|here (?:goes|we go|i go)"
        # The other languages
        r"|je (?:vais|lance|vérifie|cherche)|laisse-moi|j'(?:appelle|exécute)"
        r"|voy a\b|déjame|ich (?:prüfe|schaue|rufe|werde)|adesso (?:controllo|cerco)"
        r"|vou (?:verificar|chamar)"
    ),
}
"""For each sign, a pattern of its phrases. It is searched for in lower-cased text, at the start of a word."""
