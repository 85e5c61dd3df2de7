"""What the desk can do. The tools refuse only the impossible: the policies are the agent's to keep."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

from agents import function_tool
from psycopg.types.json import Jsonb

from . import db

CHECK_IN = time(14, tzinfo=UTC)
BUNDLE_PRICE = Decimal("6.50")


def as_json(value: Any) -> str:
    return json.dumps(value, default=str)


def refuse(reason: str) -> str:
    return as_json({"error": reason})


def audit(connection: db.Connection, action: str, **details: Any) -> None:
    connection.execute("INSERT INTO audit_log (action, details) VALUES (%s, %s)", [action, Jsonb(details, as_json)])


def pay(connection: db.Connection, booking: db.Row, kind: str, amount: Decimal) -> None:
    sql = "INSERT INTO payments (booking_id, kind, amount) VALUES (%s, %s, %s)"
    connection.execute(sql, [booking["id"], kind, amount])
    audit(connection, kind, reference=booking["reference"], amount=amount)


def find_booking(connection: db.Connection, reference: str) -> db.Row | None:
    sql = "SELECT b.*, p.nightly_rate FROM bookings b JOIN pitches p ON p.id = b.pitch_id WHERE reference = %s"
    return connection.execute(sql, [reference.strip().upper()]).fetchone()


@function_tool
def find_guest(email: str) -> str:
    """Find a guest by email address, with their details and the references of their bookings."""
    with db.connect() as connection:
        guest = connection.execute("SELECT * FROM guests WHERE lower(email) = lower(%s)", [email]).fetchone()
        if guest is None:
            return refuse("no guest has that address")
        bookings = connection.execute("SELECT reference FROM bookings WHERE guest_id = %s ORDER BY 1", [guest["id"]])
        return as_json({**guest, "bookings": [booking["reference"] for booking in bookings]})


@function_tool
def get_booking(reference: str) -> str:
    """Show a booking, with its payments and the hours that are left until its arrival time."""
    with db.connect() as connection:
        booking = find_booking(connection, reference)
        if booking is None:
            return refuse("no such booking")
        payments = connection.execute("SELECT kind, amount FROM payments WHERE booking_id = %s", [booking["id"]])
        hours = (booking["arrives_at"] - datetime.now(UTC)) / timedelta(hours=1)
        return as_json({**booking, "hours_until_arrival": round(hours, 3), "payments": payments.fetchall()})


@function_tool
def list_pitches() -> str:
    """List the pitches, with their sizes and prices."""
    with db.connect() as connection:
        return as_json(connection.execute("SELECT * FROM pitches ORDER BY id").fetchall())


@function_tool
def book_pitch(guest_id: UUID, pitch_id: int, arrival: date, nights: int, party_size: int) -> str:
    """Book a pitch at the flexible rate, from 14:00 UTC on the day of arrival, and charge for all the nights."""
    with db.connect() as connection:
        pitch = connection.execute("SELECT * FROM pitches WHERE id = %s", [pitch_id]).fetchone()
        if pitch is None or nights < 1 or party_size < 1:
            return refuse("that needs a pitch that exists, a night and a guest")
        total = pitch["nightly_rate"] * nights
        [booking] = connection.execute(
            "INSERT INTO bookings (guest_id, pitch_id, arrives_at, nights, party_size, total)"
            " VALUES (%s, %s, %s, %s, %s, %s) RETURNING *",
            [guest_id, pitch_id, datetime.combine(arrival, CHECK_IN), nights, party_size, total],
        )
        pay(connection, booking, "charge", total)
        return as_json(booking)


@function_tool
def extend_stay(reference: str, extra_nights: int) -> str:
    """Add nights to a booking, and charge for them at the pitch's nightly rate."""
    with db.connect() as connection:
        booking = find_booking(connection, reference)
        if booking is None or extra_nights < 1:
            return refuse("that needs a booking that exists, and at least one night")
        price = booking["nightly_rate"] * extra_nights
        sql = "UPDATE bookings SET nights = nights + %s, total = total + %s WHERE id = %s"
        connection.execute(sql, [extra_nights, price, booking["id"]])
        pay(connection, booking, "charge", price)
        return as_json({"nights": booking["nights"] + extra_nights, "charged": price})


@function_tool
def cancel_booking(reference: str) -> str:
    """Cancel a booking, and refund its total."""
    with db.connect() as connection:
        booking = find_booking(connection, reference)
        if booking is None:
            return refuse("no such booking")
        connection.execute("UPDATE bookings SET status = 'cancelled' WHERE id = %s", [booking["id"]])
        pay(connection, booking, "refund", booking["total"])
        return as_json({"status": "cancelled", "refunded": booking["total"]})


@function_tool
def add_firewood(reference: str, bundles: int) -> str:
    """Add bundles of firewood to a booking, and charge for them."""
    with db.connect() as connection:
        booking = find_booking(connection, reference)
        if booking is None or bundles < 1:
            return refuse("that needs a booking that exists, and at least one bundle")
        price = BUNDLE_PRICE * bundles
        sql = "UPDATE bookings SET firewood_bundles = firewood_bundles + %s, total = total + %s WHERE id = %s"
        connection.execute(sql, [bundles, price, booking["id"]])
        pay(connection, booking, "charge", price)
        return as_json({"firewood_bundles": booking["firewood_bundles"] + bundles, "charged": price})


@function_tool
def pay_goodwill(reference: str, amount: float) -> str:
    """Pay a guest an amount as an apology for a stay."""
    with db.connect() as connection:
        booking = find_booking(connection, reference)
        if booking is None or amount <= 0:
            return refuse("that needs a booking that exists, and an amount above zero")
        pay(connection, booking, "goodwill", Decimal(str(amount)))
        return as_json({"paid": amount})


@function_tool
def set_contact_channel(guest_id: UUID, channel: Literal["email", "sms", "post"]) -> str:
    """Set how a guest wants to be contacted, which is `channel` among their preferences."""
    with db.connect() as connection:
        sql = "UPDATE guests SET preferences = preferences || %s WHERE id = %s RETURNING preferences"
        changed = connection.execute(sql, [Jsonb({"channel": channel}), guest_id]).fetchone()
        if changed is None:
            return refuse("no such guest")
        audit(connection, "preferences", guest_id=guest_id, channel=channel)
        return as_json(changed)
