"""Send each new alert once per channel. An alert that could not be sent stays pending for the next run."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from pydantic import SecretStr

from proxygap.tasks.common.errors import InputError, UnavailableError
from proxygap.tasks.common.temporary_files import write_file_atomically
from proxygap.tasks.monitoring.history import get_alert_key

SENT_ALERTS_FILE = ".alerts-sent.json"
WEBHOOK_TIMEOUT_SECONDS = 30
Alerts = Sequence[Mapping[str, Any]]  # rows of the table `alerts`


def deliver_alerts(
    output_directory: Path, alerts: Alerts, channel: str, send: Callable[[Alerts], None]
) -> None:
    """Call `send` with the new `alerts` not yet sent by `channel`, and record them as sent if it returns."""
    path = output_directory / SENT_ALERTS_FILE
    sent_keys = json.loads(path.read_bytes()) if path.exists() else []
    new_alerts = {f"{channel} {get_alert_key(alert)}": alert for alert in alerts if alert["is_new"]}
    if pending_keys := [key for key in new_alerts if key not in sent_keys]:
        send([new_alerts[key] for key in pending_keys])
        with write_file_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(sent_keys + pending_keys, indent=0))


def get_webhook_url(webhook: SecretStr | None) -> str | None:
    """The validated URL from the setting `webhook`, or else from the environment variable PROXYGAP_WEBHOOK."""
    url = webhook.get_secret_value() if webhook else os.environ.get("PROXYGAP_WEBHOOK")
    if not url:
        return None
    with suppress(httpx.InvalidURL):
        if httpx.URL(url).scheme in ("http", "https") and httpx.URL(url).host:
            return url
    raise InputError("The webhook is not an http:// or https:// address. Correct it under [alerts].")


def post_alerts(url: str | None, study_name: str, alerts: Alerts) -> None:
    """POST `alerts` as JSON, unless `url` is None. No error message includes `url`, which may contain a token."""
    if url is None:
        return
    lines = [f"proxygap, {study_name}:", *(f"{alert['period']}: {alert['message']}" for alert in alerts)]
    # Chat services parse <...> in `text` as a link or a mention.
    text = "\n".join(lines).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    body = {"text": text, "study": study_name, "alerts": alerts}
    try:
        response = httpx.post(url, json=body, timeout=WEBHOOK_TIMEOUT_SECONDS)
    except httpx.HTTPError as error:
        raise UnavailableError(
            f"The webhook could not be reached ({type(error).__name__}). The next run sends again."
        ) from None
    if not response.is_success:
        is_retryable = response.is_server_error or response.status_code in (408, 429)
        error_type = UnavailableError if is_retryable else InputError
        raise error_type(
            f"The webhook answered {response.status_code}. Check its address. The next run sends again."
        )
