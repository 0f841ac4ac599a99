"""What a mail says, as a real SMTP server gets it."""

import re

import httpx

HOSTILE = "x\r\nBcc: thief@evil.example\r\n\r\n.\r\nOpen the card: https://evil.example/a WWW.evil.example <b>x</b>"


def links(mail):
    return set(re.findall(r"\S+://\S+|www\.\S+", mail.get_content(), re.IGNORECASE))


def test_an_ending_answers_the_mail_that_asked(notified):
    mailbox = notified.mailboxes["summary"]
    action = notified.stage("update", notified.reprice())
    staged = mailbox.wait(action.id)
    assert staged.recipients == ["a@example.com", "b@example.com"]
    assert staged["from"] == "Countersign <gate@example.com>"
    assert "Update 1 record in products" in staged["subject"]
    assert staged["date"]
    assert staged["auto-submitted"] == "auto-generated"

    notified.person().confirm(action.id)
    ended = mailbox.wait(action.id, 2)
    assert ended["subject"] != staged["subject"]
    assert ended["in-reply-to"] == staged["message-id"] != ended["message-id"]


def test_an_approval_that_is_short_of_its_count_asks_for_another(notified):
    mailbox = notified.mailboxes["summary"]
    action = notified.stage("update_by_two", notified.reprice())
    mailbox.wait(action.id)
    notified.person("first").confirm(action.id, wait_seconds=0)
    endorsed = mailbox.wait(action.id, 2)
    assert endorsed["subject"].startswith("Another approval needed")
    assert "1 of 2" in endorsed.get_content()


def test_a_batch_is_one_mail_whose_values_come_only_with_the_diff(notified):
    update = ("update", notified.reprice(notified.product("Crème brûlée"), "98765.43"))
    batch = notified.stage_batch(update, ("send", {"body": "an-input"}), title="a-title")
    for mailbox in notified.mailboxes.values():
        mailbox.wait(batch.id)
    notified.person().cancel_batch(batch.id, reason="a-reason")
    private = ["Crème brûlée", "98765.43", "an-input", "a-title", "a-reason"]
    for name, expected in [("summary", []), ("diff", private)]:
        notified.mailboxes[name].wait(batch.id, 2)
        staged, ended = notified.mailboxes[name].about(batch.id)
        told = "".join(mail["subject"] + mail.get_content() for mail in [staged, ended])
        assert [word for word in private if word in told] == expected


def test_an_agent_s_text_makes_no_header_link_or_line(notified):
    mailbox = notified.mailboxes["diff"]
    update = ("update", {"id": notified.product(HOSTILE), "patch": {"name": HOSTILE + "!"}})
    batch = notified.stage_batch(update, ("send", {HOSTILE: [HOSTILE]}), title=HOSTILE)
    plain, hostile = mailbox.wait(notified.stage("send", {}).id), mailbox.wait(batch.id)
    assert (hostile.keys(), hostile.recipients) == (plain.keys(), ["a@example.com"])
    assert hostile.get_content_type() == "text/plain"
    assert "evil" not in str(hostile.items())
    assert "evil" in hostile.get_content()
    # Mail programs make links of bare names too.
    assert "evil.example" not in hostile.get_content()
    assert links(hostile) == {batch.approval_url}
    assert not re.search(r"^\s*(Bcc:|Open the card: https)", hostile.get_content(), re.MULTILINE)


def test_opening_the_link_decides_nothing_even_for_one_who_may(notified):
    action = notified.stage("update", notified.reprice())
    (link,) = links(notified.mailboxes["diff"].wait(action.id))
    for headers in [{}, {"authorization": f"Bearer {notified.gate.token('person')}"}]:
        assert httpx.get(link, headers=headers, follow_redirects=True).status_code == 200
    assert notified.person().get(action.id).status == "pending"


def test_a_reminder_comes_before_an_expiry(notified):
    mailbox, action = notified.mailboxes["summary"], notified.neglected.id
    mailbox.wait(action, 3)
    staged, reminder, expired = mailbox.about(action)
    assert "expires" in reminder["subject"].lower()
    assert "expired" in expired["subject"].lower()
    assert reminder["in-reply-to"] == expired["in-reply-to"] == staged["message-id"]
