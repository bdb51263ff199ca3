"""People's names, by the commonest given names and surnames of many countries."""

import re
from collections.abc import Sequence

from headwater.privacy.folding import folded, vocabulary

PROPER_NAME = re.compile(r"[^\W\d_]+([ ,.'-]+[^\W\d_]+){0,3}\.?")
# One of these makes a single value a person's, so none is a common word or place.
_GIVEN = vocabulary("""aaron adam ahmed aisha alan albert alex alexander ali alice amanda amy ana andrea andrew angela
    ann anna anne anthony antonio barbara ben benjamin betty bob brian carl carlos carol catherine charles chen chris
    christopher claire dan daniel dave david deborah diana diego donna dorothy edward elena elizabeth emily emma eric
    eva eve fatima frank gary george hannah hans harry heidi helen henry hiroshi ian isabel ivan jack jacob james jane
    jason jean jennifer jessica joe john jorge jose joseph joshua juan judy julia julie karen kate kenneth kevin laura
    liam linda lisa lucas lucy luis margaret maria marie mark mary matthew melissa michael michelle mike mohamed
    mohammed muhammad nancy nicole noah olga oliver olivia omar pablo patricia patrick paul pedro peter pierre priya
    rachel rahul raj rebecca richard robert ruth ryan sam samuel sandra sara sarah scott sharon sofia sophie stephen
    steve steven susan thomas tim timothy tom wei william yuki zoe
    abigail ashley brandon brenda chloe christina christine cynthia dennis donald douglas ethan gregory heather jeffrey
    jeremy jonathan justin katherine kathleen kelly kimberly kyle lauren megan natalie nathan nicholas pamela ronald
    samantha stephanie tiffany tyler zachary
    andreas anja birgit christian claudia dieter felix florian gabriele günter heike helga helmut jens jonas jörg
    juergen jürgen karin karl katharina katrin klaus lena lukas manfred markus martin matthias monika petra ralf renate
    sabine sebastian stefan susanne sven tobias ursula uwe werner wolfgang
    alejandro alberto andrés beatriz carmen cristina dolores eduardo enrique fernanda fernando francisco gabriel
    gabriela javier jesús joão juliana lucía luiz manuel marcos marta miguel paulo pilar rafael ramón raúl ricardo
    roberto rodrigo sergio teresa thiago
    alain antoine camille céline christophe françois françoise guillaume isabelle jacques julien laurent michel monique
    nathalie nicolas olivier philippe stéphane sylvie thierry valérie
    alessandro chiara davide francesca francesco giovanni giulia giuseppe lorenzo luca luigi marco mario matteo paola
    paolo salvatore stefano
    anouk bram daan femke hendrik jeroen johannes joost maarten pieter sanne willem
    anders astrid bjørn erik henrik ingrid johan juha kari kirsten lars magnus matti mette mikael mikko niels nils søren
    agnieszka andrzej jakub katarzyna krzysztof magdalena małgorzata marcin marek michał paweł piotr tomasz
    ahmet ayşe elif emine emre fatma hasan hatice hüseyin ibrahim mehmet murat mustafa zeynep
    abdul abdullah ahmad amit anil anjali arjun deepak hassan khalid pooja rajesh ravi sanjay sunil vijay youssef
    alexei anastasia andrei dmitri dmitry ekaterina irina natalia sergei sergey svetlana tatiana vladimir
    александр алексей анастасия андрей анна дмитрий екатерина елена иван ирина мария михаил наталья николай ольга
    сергей светлана татьяна владимир
    akira haruto kenji naoko satoshi takashi yoko yuko chinedu kwame ngozi""")
# These count only across a column, or after a given name.
_SURNAMES = vocabulary("""smith johnson williams jones miller davis wilson anderson taylor moore jackson thompson harris
    clark lewis robinson walker allen wright adams nelson campbell mitchell roberts evans davies murphy lee
    müller mueller schmidt schneider fischer weber meyer meier wagner becker schulz koch bauer richter schröder huber
    garcía ruiz díaz moreno romero torres flores rivera silva souza oliveira pereira ferreira alves rodrigues almeida
    bernard dubois durand dupont leroy moreau lefebvre laurent petit rossi russo esposito bianchi ricci colombo conti
    jong vries bakker visser smit dijk nowak kowalczyk wójcik novák yılmaz kaya demir şahin çelik öztürk aydın
    singh kumar sharma patel gupta khan shah reddy wang zhang liu yang huang zhao li wu kim choi nguyen tran pham
    sato tanaka takahashi watanabe yamamoto nakamura kobayashi okafor okonkwo mensah""")
_SURNAME_ENDING = re.compile(
    r"\w{2,}(sson|[nrdl]sen|[dlnprv]ez|guez|[lnw]sk[ia]|wicz|czyk|[oe]va?|[oe]vich?|escu|oglu|[aeio]nen|mann|elli|etti|ucci"
    r"|[ое]ва?|[ое]вич|вна)"
)
_PLACES = vocabulary("san santa santo são saint sainte st fort port lake mount new")
_TITLED = re.compile(r"(mrs?|ms|miss|dr|prof|herr|frau|mme|sra?)\.? \w\w", re.IGNORECASE)
_EAST_ASIAN = re.compile(
    r"[王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何高林罗羅郑鄭梁谢謝宋唐许許韩韓冯邓曹彭曾肖田董潘袁蔡蒋余杜叶程魏苏吕丁]"
    r" ?[\u4e00-\u9fff]{1,2}|[김이박최정강조윤장임한오서신권황안송] ?[가-힣]{2}"
    r"|(佐藤|鈴木|高橋|田中|伊藤|渡辺|山本|中村|小林|加藤|吉田|山田|佐々木|松本|井上|木村|清水|斎藤)\s?\w{0,4}"
)


def is_full_name(value: str) -> bool:
    parts = _parts(value)
    return len(parts) > 1 and not _GIVEN.isdisjoint(parts[:2]) and parts[0] not in _PLACES


def is_surname(word: str) -> bool:
    """`stdev` and `prev` only end like one."""
    word = folded(word).lower()
    return word in _SURNAMES or (bool(_SURNAME_ENDING.fullmatch(word)) and not word.endswith(("dev", "prev")))


def share_of_people(values: Sequence[str]) -> float:
    """Of some distinct texts. A surname tells less than a given name, so one or two of them count for nothing."""
    given = sum(is_full_name(value) or folded(value).lower() in _GIVEN for value in values)
    likely = sum(map(_may_be_a_name, values))
    return max(given, likely if likely > 2 or 2 * likely > len(values) else 0) / len(values)


def _may_be_a_name(value: str) -> bool:
    if not (parts := _parts(value)) or parts[0] in _PLACES or value.islower():
        return False
    is_surname = not _SURNAMES.isdisjoint((parts[0], parts[-1])) or any(map(_SURNAME_ENDING.fullmatch, parts))
    return is_surname or not _GIVEN.isdisjoint(parts[:2]) or bool(_TITLED.match(value) or _EAST_ASIAN.fullmatch(value))


def _parts(value: str) -> list[str]:
    value = value.strip()
    return folded(value).replace(",", " ").lower().split() if len(value) < 100 and PROPER_NAME.fullmatch(value) else []
