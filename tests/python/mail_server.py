"""A real SMTP server on loopback that keeps what it is sent."""

import email.policy
import ssl
from contextlib import contextmanager
from urllib.parse import quote

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from dev_gate import free_port, wait_for

USER, PASSWORD = "gate@example.com", "hunter2@/%"
LOGIN = f"{quote(USER, safe='')}:{quote(PASSWORD, safe='')}"


class Mailbox:
    def __init__(self):
        self.port = free_port()
        self.mails, self.logins = [], []

    def authenticate(self, _server, _session, _envelope, _mechanism, login):
        self.logins.append((login.login.decode(), login.password.decode()))
        return AuthResult(success=self.logins[-1] == (USER, PASSWORD), handled=False)

    async def handle_DATA(self, _server, _session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.recipients = envelope.rcpt_tos
        self.mails.append(mail)
        return "250 OK"

    def about(self, id):
        """The mails that link to this action or batch."""
        return [mail for mail in self.mails if id in mail.get_content()]

    def wait(self, id, count=1):
        wait_for(lambda: len(self.about(id)) >= count)
        return self.about(id)[count - 1]


@contextmanager
def running_mailbox(tls=None, certificate=None):
    """`tls` is "starttls" or "implicit". With either, it asks for a login."""
    mailbox, options = Mailbox(), {}
    if tls:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        options = {
            "starttls": {"tls_context": context, "require_starttls": True, "auth_required": True},
            # aiosmtpd counts only STARTTLS as TLS.
            "implicit": {"ssl_context": context, "auth_require_tls": False},
        }[tls]
    options |= {"authenticator": mailbox.authenticate, "server_hostname": "localhost", "ready_timeout": 60}
    controller = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, **options)
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
