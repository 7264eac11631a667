"""People on a test's Stepwell."""

from stepwell.backend.auth import actions as auth_actions
from stepwell.backend.auth.queries import user_with_login

PASSWORD = "a long password"


def enrol(stepwell, name, role):
    """Returns the headers that carry the new account's API token."""
    auth_actions.add_user(stepwell.services, name, PASSWORD, role)
    with stepwell.services.database.read() as session:
        user_id = user_with_login(session, name.casefold()).id
    return {
        "Authorization": f"Bearer {auth_actions.add_token(stepwell.services, user_id, 'tests')}"
    }
