"""Making accounts, signing in, and changing what an account may do."""

import unicodedata
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete
from sqlalchemy.orm import Session

from stepwell.backend.auth import queries
from stepwell.backend.db.lookup import get
from stepwell.backend.db.tables import ADMIN, INVITATION, SESSION, TOKEN, Credential, User
from stepwell.backend.services import Services
from stepwell.errors import FieldError, InputError, NotFoundError, RefusedError
from stepwell.study.values import LONGEST_NAME, named

DAY = 24 * 3600
SESSION_SECONDS, INVITATION_SECONDS = 30 * DAY, 7 * DAY
SHORTEST_PASSWORD, LONGEST_PASSWORD = 10, 1000
ATTEMPT_SECONDS = 15 * 60
MOST_ATTEMPTS, MOST_FROM_AN_ADDRESS, MOST_AT_A_NAME = 5, 30, 50
"""The first is for one name from one address, so a stranger cannot cheaply lock anyone out."""
HASHER = PasswordHasher()


def add_user(services: Services, name: str, password: str, role: str) -> None:
    hashed = _hash_password(password)
    with services.database.exclusive_write() as session:
        _new_user(session, name, hashed, role)


def set_password(services: Services, name: str, password: str, revoke_tokens: bool) -> int:
    """Returns the number of API tokens that the account had."""
    hashed = _hash_password(password)
    with services.database.exclusive_write() as session:
        if (user := queries.user_with_login(session, _normalise_login(name))) is None:
            raise NotFoundError(f"There is no account “{name}”.")
        tokens = len(queries.credentials(session, TOKEN, user.id))
        _replace_password(session, user, hashed, revoke_tokens)
        return tokens


def sign_in(services: Services, name: str, password: str, address: str) -> str:
    """Returns a session's secret. An attempt is counted first, so that parallel ones count too."""
    login = _normalise_login(name)
    with services.database.exclusive_write() as session:
        recent = queries.recent_attempts(session, ATTEMPT_SECONDS)
        from_there = [each.login for each in recent if each.address == address]
        if (
            from_there.count(login) >= MOST_ATTEMPTS
            or len(from_there) >= MOST_FROM_AN_ADDRESS
            or sum(each.login == login for each in recent) >= MOST_AT_A_NAME
        ):
            raise RefusedError("Too many attempts. Try again in 15 minutes.", 429)
        queries.add_attempt(session, login, address)
        user = queries.user_with_login(session, login)
    # An unknown name takes as long as a known one.
    matches = _verify_password(user.password if user else _dummy_hash(), password)
    if not matches or not user or user.disabled:
        raise RefusedError("That name and password do not match an account.", 401)
    with services.database.write() as session:
        queries.delete_attempts(session, login, address)
        return queries.issue(session, SESSION, user.id, "", SESSION_SECONDS)


def invite(services: Services, author_id: int, role: str, user_id: int | None = None) -> str:
    """The secret of a link that works once: for a new account, or to set an old one's password."""
    with services.database.exclusive_write() as session:
        if not _is_active_admin(get(session, User, author_id)):
            raise RefusedError("Only an admin can make this link.")
        if user_id is not None:
            role = get(session, User, user_id).role
            queries.delete_credentials(session, user_id, INVITATION)
        return queries.issue(session, INVITATION, user_id, role, INVITATION_SECONDS, author_id)


def get_invitation(session: Session, secret: str) -> Credential:
    if invitation := queries.credential_of(session, INVITATION, secret):
        return invitation
    raise NotFoundError("This link has been used, withdrawn or has expired. Ask for a new one.")


def join(services: Services, secret: str, name: str, password: str) -> str:
    """Returns a session's secret."""
    with services.database.read() as session:
        get_invitation(session, secret)
    hashed = _hash_password(password)
    with services.database.exclusive_write() as session:
        invitation = get_invitation(session, secret)
        user = invitation.user or _new_user(session, name, hashed, invitation.label)
        session.delete(invitation)
        _replace_password(session, user, hashed, revoke_tokens=True)
        return queries.issue(session, SESSION, user.id, "", SESSION_SECONDS)


def add_token(services: Services, user_id: int, name: str) -> str:
    with services.database.write() as session:
        return queries.issue(session, TOKEN, user_id, named("name", name), None)


def revoke(services: Services, credential_id: int, kind: str, user_id: int | None = None) -> None:
    with services.database.write() as session:
        by_id = {each.id: each for each in queries.credentials(session, kind, user_id)}
        if credential_id not in by_id:
            raise NotFoundError(f"There is no {kind} {credential_id}.")
        session.delete(by_id[credential_id])


def change_user(services: Services, user_id: int, role: str | None, disabled: bool | None) -> None:
    with services.database.exclusive_write() as session:
        user = get(session, User, user_id)
        was_admin = _is_active_admin(user)
        user.role = role or user.role
        user.disabled = user.disabled if disabled is None else disabled
        if not any(map(_is_active_admin, queries.all_users(session))):
            raise InputError("That would leave no admin. Make someone else one first.")
        if user.disabled:
            queries.delete_credentials(session, user.id, SESSION, TOKEN, INVITATION)
        if was_admin and not _is_active_admin(user):
            queries.delete_invitations_by(session, user.id)


def _is_active_admin(user: User) -> bool:
    return user.role == ADMIN and not user.disabled


def _new_user(session: Session, name: str, hashed: str, role: str) -> User:
    name = named("name", name)
    if queries.user_with_login(session, _normalise_login(name)):
        raise FieldError({"name": f"There is already an account “{name}”."})
    session.add(user := User(name=name, login=_normalise_login(name), password=hashed, role=role))
    session.flush()
    return user


def _replace_password(session: Session, user: User, hashed: str, revoke_tokens: bool) -> None:
    """Whoever knew the old one may have made tokens, and an admin's invitations."""
    user.password = hashed
    queries.delete_credentials(session, user.id, SESSION, INVITATION, *[TOKEN] * revoke_tokens)
    if revoke_tokens:
        session.execute(delete(Credential).where(Credential.author_id == user.id))
    queries.delete_attempts(session, user.login)


def _normalise_login(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name.replace("\0", "")).casefold()
    return " ".join(plain.encode(errors="replace").decode().split())[:LONGEST_NAME]


def _hash_password(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        reason = f"A password has from {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters."
        raise FieldError({"password": reason})
    return HASHER.hash(_normalise_password(password))


def _verify_password(hashed: str, password: str) -> bool:
    try:
        return HASHER.verify(hashed, _normalise_password(password))
    except VerificationError:
        return False


def _normalise_password(password: str) -> bytes:
    """Keyboards differ in how they send an accent."""
    return unicodedata.normalize("NFKC", password).encode(errors="replace")


@cache
def _dummy_hash() -> str:
    return HASHER.hash("no account has this hash")
