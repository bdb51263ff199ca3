"""A small hotel chain's warehouse for nights.py.

dlt merges the property system's data once a night. Each row has a `_dlt_id` and the `_dlt_load_id` of the load that
last wrote it, and a reservation's nights are a child table. Rooms are booked up to two months ahead and inventory is
open for 90 days, so dates in the future are normal. Payments on a folio are negative. Properties, rate plans and
goodwill refunds are spreadsheets, uploaded by hand.
"""

import numpy as np
import pandas as pd
from nights import DAY, FIRST_SCAN, Change, Warehouse, main
from numpy.random import Generator

START, END = FIRST_SCAN - 105 * DAY, FIRST_SCAN + 30 * DAY
PROPERTIES = pd.DataFrame(
    [
        ("AMS01", "Canal House", "Amsterdam", "NL", 0.09, 185, 0.26),
        ("BER01", "Hof Mitte", "Berlin", "DE", 0.07, 140, 0.24),
        ("MUC01", "Isar Lodge", "Munich", "DE", 0.07, 160, 0.16),
        ("LIS01", "Casa do Tejo", "Lisbon", "PT", 0.06, 125, 0.2),
        ("VIE01", "Palais am Ring", "Vienna", "AT", 0.10, 150, 0.14),
    ],
    columns=["hotel", "title", "city", "country", "vat", "base_rate", "share"],
)
PLANS = pd.DataFrame(
    [
        ("BAR", "Best available rate", 1.0, True, False, 0.36),
        ("BB", "Bed and breakfast", 1.12, True, True, 0.22),
        ("NRF", "Non-refundable", 0.88, False, False, 0.2),
        ("CORP", "Corporate", 0.85, True, True, 0.14),
        ("MEMB", "Members' rate", 0.92, True, False, 0.08),
    ],
    columns=["plan", "label", "factor", "refundable", "breakfast", "share"],
)
ROOM_FACTORS = {"standard": 1.0, "superior": 1.25, "suite": 1.9}


def after(at: pd.Series, days: np.ndarray | pd.Series) -> pd.Series:
    return (at + pd.to_timedelta((np.asarray(days) * 86400).astype(int), "s")).dt.as_unit("us")


def pick(rng: Generator, count: int, shares: dict) -> np.ndarray:
    return rng.choice(list(shares), count, p=list(shares.values()))


def draw(rng: Generator, count: int, options: pd.DataFrame) -> pd.DataFrame:
    return options.iloc[rng.choice(len(options), count, p=options.share)].reset_index(drop=True)


def make_bookings(rng: Generator) -> pd.DataFrame:
    # Stays are drawn by arrival date, well beyond both ends, so that the book is equally full on every night.
    days = pd.date_range(START - 7 * DAY, END + 63 * DAY)
    season = np.array([1.0, 1.0, 0.95, 1.05, 1.3, 1.0, 0.7])[days.day_of_week] * np.linspace(0.94, 1.08, len(days))
    arrival = pd.Series(days.repeat(rng.poisson(105 * season * rng.lognormal(0, 0.04, len(days)))).as_unit("us"))
    count = len(arrival)
    hotel, plan = draw(rng, count, PROPERTIES), draw(rng, count, PLANS)
    booked = after(arrival, rng.beta(4, 2.6, count) - np.ceil(rng.gamma(1.3, 13, count)) % 60 - 1)
    at_work = (booked.dt.day_of_week > 4) & (rng.random(count) < 0.25)  # more is booked on weekdays than at weekends
    booked = after(booked, np.where(at_work, -rng.integers(2, 6, count), 0))
    room = pd.Series(pick(rng, count, {"standard": 0.58, "superior": 0.32, "suite": 0.1}))
    bookings = pd.DataFrame({"booked": booked, "arrival": arrival, "room": room}).assign(
        hotel=hotel.hotel,
        vat=hotel.vat,
        plan=plan.plan,
        price=hotel.base_rate * plan.factor * room.map(ROOM_FACTORS) * rng.lognormal(0, 0.1, count),
        length=np.minimum(rng.geometric(0.48, count), 7),
        party=pick(rng, count, {1: 0.35, 2: 0.57, 3: 0.08}),
        source=pick(rng, count, {"website": 0.33, "booking.com": 0.34, "expedia": 0.15, "phone": 0.1, "gds": 0.08}),
        door=rng.integers(1, 6, count) * 100 + rng.integers(1, 25, count),
    )
    cancels = rng.random(count) < np.where(plan.refundable, 0.18, 0.03)
    absent = ~cancels & (rng.random(count) < 0.02)
    stays = ~cancels & ~absent
    bookings["cancelled"] = after(booked, (arrival - booked) / DAY * rng.uniform(0.02, 1, count)).where(cancels)
    bookings["missed"] = after(arrival, np.full(count, 1.125)).where(absent)
    bookings["came"] = after(arrival, rng.uniform(14, 22.5, count) / 24).where(stays)
    bookings["went"] = after(arrival, bookings.length + rng.uniform(6.5, 11.5, count) / 24).where(stays)
    bookings = bookings[booked < END].sort_values("booked", ignore_index=True)
    first_stay = (rng.random(len(bookings)) < 0.72) | (bookings.index < 50)
    known = first_stay.cumsum()
    guest = np.where(first_stay, known, (rng.random(len(bookings)) * known).astype(int) + 1)
    return bookings.assign(booking=bookings.index + 200000, guest=guest + 50000)


def make_nights(bookings: pd.DataFrame) -> pd.DataFrame:
    nights = bookings.loc[bookings.index.repeat(bookings.length)].reset_index(drop=True)
    nights["ordinal"] = nights.groupby("booking").cumcount()
    nights["night"] = after(nights.arrival, nights.ordinal)
    nights["rate"] = (nights.price * np.where(nights.night.dt.day_of_week.isin([4, 5]), 1.15, 1)).round()
    return nights[["booking", "hotel", "room", "vat", "booked", "cancelled", "came", "ordinal", "night", "rate"]]


def make_guests(rng: Generator, bookings: pd.DataFrame) -> pd.DataFrame:
    guests = bookings.groupby("guest", as_index=False).agg(first_booked=("booked", "min"), first_came=("came", "min"))
    passports = {"DE": 0.26, "GB": 0.17, "US": 0.16, "NL": 0.12, "FR": 0.11, "ES": 0.08, "IT": 0.07, "JP": 0.03}
    enrolled = after(guests.first_came, rng.exponential(3, len(guests))).where(rng.random(len(guests)) < 0.2)
    return guests.assign(
        passport=pick(rng, len(guests), passports), enrolled=enrolled, consents=rng.random(len(guests)) < 0.4
    )


def make_postings(rng: Generator, bookings: pd.DataFrame, nights: pd.DataFrame) -> pd.DataFrame:
    slept, stays = nights[nights.came.notna()], bookings[bookings.came.notna()]
    rooms = slept.assign(code="ROOM", posted=slept.night + pd.Timedelta("23:30:00"), gross=slept.rate)
    extras = stays.loc[stays.index.repeat(rng.poisson(0.28 * stays.length))].reset_index(drop=True)
    extras = extras.assign(
        code=pick(rng, len(extras), {"RESTAURANT": 0.45, "BAR": 0.3, "PARKING": 0.15, "SPA": 0.1}),
        posted=after(extras.came, (extras.went - extras.came) / DAY * rng.random(len(extras))),
        gross=rng.lognormal(3.4, 0.55, len(extras)).round(1),
    )
    columns = ["booking", "hotel", "vat", "code", "posted", "gross"]
    charges = pd.concat([rooms[columns], extras[columns]])
    owed = stays.booking.map(charges.groupby("booking").gross.sum()).round(2)
    payments = stays.assign(code="PAYMENT", vat=0.0, posted=stays.went, gross=-owed)
    postings = pd.concat([charges, payments[columns]]).sort_values(["posted", "booking"], ignore_index=True)
    return postings[postings.posted < END].rename_axis("posting").reset_index()


def make_reviews(rng: Generator, bookings: pd.DataFrame) -> pd.DataFrame:
    stays = bookings[bookings.went.notna() & (rng.random(len(bookings)) < 0.33)]
    count = len(stays)
    written = after(stays.went, rng.gamma(1.5, 2, count))
    return stays[["booking", "hotel"]].assign(
        written=written,
        published=after(written, rng.uniform(0, 1.5, count)),  # reviews are moderated first
        answered=after(written, 1.5 + rng.gamma(2, 1, count)).where(rng.random(count) < 0.55),
        stars=np.clip(rng.normal(8.4, 1.4, count).round(), 1, 10).astype(int),
        site=pick(rng, count, {"survey": 0.45, "booking.com": 0.35, "google": 0.2}),
        remark=pick(rng, count, {"": 0.4, "Great location.": 0.25, "Friendly staff": 0.25, "Noisy room": 0.1}),
    )


def make_refunds(rng: Generator, bookings: pd.DataFrame) -> pd.DataFrame:
    stays = bookings[bookings.went.notna() & (rng.random(len(bookings)) < 0.011)]
    return stays[["booking", "hotel"]].assign(
        granted=after(stays.went, rng.uniform(0, 4, len(stays))),
        euros=rng.choice([20, 25, 50, 75, 100, 150], len(stays)),
        why=pick(rng, len(stays), {"Noise": 0.35, "noise": 0.1, "Cleanliness": 0.3, "Broken AC": 0.25}),
    )


def world(rng: Generator) -> dict[str, pd.DataFrame]:
    bookings = make_bookings(rng)
    nights = make_nights(bookings)
    bookings["worth"] = bookings.booking.map(nights.groupby("booking").rate.sum())
    # Each hotel is built large enough never to be oversold.
    peak = nights.groupby(["hotel", "room", "night"]).size().groupby(["hotel", "room"]).max()
    return {
        "w_properties": PROPERTIES,
        "w_plans": PLANS,
        "w_rooms": (peak + 2).rename("rooms").reset_index(),
        "w_bookings": bookings,
        "w_nights": nights,
        "w_guests": make_guests(rng, bookings),
        "w_postings": make_postings(rng, bookings, nights),
        "w_reviews": make_reviews(rng, bookings),
        "w_refunds": make_refunds(rng, bookings),
        "w_days": pd.DataFrame({"day": pd.date_range(START, END + 90 * DAY)}),
    }


def seen(column: str) -> str:
    return f"case when {column} < tonight() then {column} end"


def newest(first: str, *others: str) -> str:
    return f"greatest({first}, {', '.join(seen(column) for column in others)})"


def row_id(key: str) -> str:
    return f"left(to_base64(unhex(md5({key}))), 14)"


def load_id(changed: str) -> str:
    """The load that follows a change runs at two the next morning, and is named for its epoch time."""
    return f"(epoch(date_trunc('day', {changed}) + interval 26 hour)::bigint || '.418207')"


def dlt_columns(key: str, changed: str) -> str:
    return f"{load_id(changed)} as _dlt_load_id, {row_id(key)} as _dlt_id"


BOOKING_CHANGED = newest("booked", "cancelled", "missed", "came", "went")

LOADED = {
    "properties": """select hotel as property_code, title as "Hotel Name", city as "City", country as "Country",
            vat as "VAT Rate", (select sum(rooms)::int from w_rooms r where r.hotel = p.hotel) as "Rooms"
        from w_properties p""",
    "rate_plans": """select plan as rate_code, label as description, factor as price_factor,
        if(refundable, 'Yes', 'No') as refundable, if(breakfast, 'Yes', 'No') as includes_breakfast from w_plans""",
    "guests": f"""select guest as guest_id,
            case when guest % 14 > 0 then 'guest' || guest || '@mail.example' end as email,
            case when first_came < tonight() then passport end as nationality,
            case when enrolled < tonight() then 'LY' || (guest * 7 + 1000000) end as loyalty__number,
            consents as marketing_opt_in, first_booked as created_at,
            {dlt_columns("'guest' || guest", newest("first_booked", "first_came", "enrolled"))}
        from w_guests where first_booked < tonight()""",
    "reservations": f"""select 'R' || booking as confirmation_no, guest as guest_id, hotel as property_code,
            room as room_type, plan as rate_code, source as channel, booked as booked_at, arrival::date as arrival_date,
            arrival::date + length::int as departure_date, length as nights, party as adults,
            worth::decimal(10, 2) as total_amount,
            (worth * case source when 'booking.com' then 0.15 when 'expedia' then 0.18 when 'gds' then 0.1
                     else 0 end)::decimal(10, 2) as commission,
            case when cancelled < tonight() then 'cancelled' when missed < tonight() then 'no_show'
                 when went < tonight() then 'checked_out' when came < tonight() then 'in_house'
                 else 'confirmed' end as status,
            case when came < tonight() then door::varchar end as room_no, {seen("came")} as checked_in_at,
            {seen("went")} as checked_out_at, {seen("cancelled")} as cancelled_at, {BOOKING_CHANGED} as modified_at,
            {dlt_columns("'booking' || booking", BOOKING_CHANGED)}
        from w_bookings where booked < tonight()""",
    "reservations__nightly_rates": f"""select night::date as stay_date, rate::decimal(10, 2) as amount,
            {row_id("'booking' || booking")} as _dlt_parent_id, ordinal as _dlt_list_idx,
            {row_id("booking || '/' || ordinal")} as _dlt_id
        from w_nights where booked < tonight()""",
    "folio_postings": f"""select posting + 8000000 as posting_id, 'R' || booking as confirmation_no,
            hotel as property_code, posted as posted_at, code as transaction_code,
            gross::decimal(10, 2) as gross_amount, (gross / (1 + vat))::decimal(10, 2) as net_amount,
            (gross_amount - net_amount)::decimal(10, 2) as vat_amount, {dlt_columns("'posting' || posting", "posted")}
        from w_postings where posted >= '{START}' and posted < tonight()""",
    # The whole calendar is replaced every night.
    "room_inventory": f"""select hotel as property_code, room as room_type, day::date as stay_date,
            rooms as rooms_total, (hash(hotel, room, day) % 12 = 0)::int as rooms_out_of_order,
            coalesce(sold, 0) as rooms_sold, rooms_total - rooms_out_of_order - rooms_sold as rooms_available,
            {dlt_columns("hotel || room || day || tonight()", "tonight() - interval 1 day")}
        from w_rooms cross join w_days
        left join (select hotel, room, night as day, count(*) as sold from w_nights
                   where booked < tonight() and not coalesce(cancelled < tonight(), false) group by all)
            using (hotel, room, day)
        where day < tonight() + interval 90 day""",
    "reviews": f"""select left(md5('review' || booking), 12) as review_id, hotel as property_code,
            case when site <> 'google' then 'R' || booking end as confirmation_no, site as source, stars as score,
            nullif(remark, '') as comment, written as submitted_at, {seen("answered")} as responded_at,
            {dlt_columns("'review' || booking", newest("published", "answered"))}
        from w_reviews where written >= '{START}' and published < tonight()""",
    "goodwill_refunds": f"""select granted::date as "Date", hotel as "Hotel", 'R' || booking as "Booking Ref",
            euros as "Amount EUR", why as "Reason"
        from w_refunds where granted >= '{START}' and granted < tonight()""",
}

MODELS = {
    "stays": """select r.confirmation_no, r.property_code, r.arrival_date, r.departure_date, r.nights, r.channel,
            p.description as rate_plan, g.nationality, r.total_amount, r.total_amount - r.commission as net_revenue
        from reservations r
        join rate_plans p on p.rate_code = r.rate_code left join guests g on g.guest_id = r.guest_id
        where r.status in ('in_house', 'checked_out')""",
    "occupancy_daily": """with sold as (
            select r.property_code, n.stay_date, count(*) as room_nights, sum(n.amount) as room_revenue
            from reservations r join reservations__nightly_rates n on n._dlt_parent_id = r._dlt_id
            where r.status not in ('cancelled', 'no_show') group by 1, 2),
        capacity as (
            select property_code, stay_date, cast(sum(rooms_total - rooms_out_of_order) as integer) as rooms
            from room_inventory group by 1, 2)
        select s.stay_date, s.property_code, c.rooms, s.room_nights, s.room_revenue,
            round(s.room_nights / c.rooms, 4) as occupancy, round(s.room_revenue / s.room_nights, 2) as adr
        from sold s join capacity c on c.property_code = s.property_code and c.stay_date = s.stay_date""",
    "revenue_weekly": """select cast(date_trunc('week', f.posted_at) as date) as week_start, f.property_code,
            p."Country" as country, f.transaction_code, count(*) as postings, sum(f.net_amount) as net_revenue
        from folio_postings f join properties p on p.property_code = f.property_code
        where f.transaction_code <> 'PAYMENT' group by 1, 2, 3, 4""",
    "property_ratings": """select property_code, source, count(*) as reviews, round(avg(score), 2) as average_score,
        count(responded_at) as responses from reviews group by 1, 2""",
}

FAULTS = [
    Change(
        "trailing_space_in_a_spreadsheet_key",
        "rate_plans",
        "update rate_plans set rate_code = 'CORP ' where rate_code = 'CORP'",
        ("rate_code",),
    ),
    Change("sheet_appended_to_itself", "properties", "insert into properties from properties"),
    Change(
        "consent_reset_by_a_migration",
        "guests",
        "update guests set marketing_opt_in = true where created_at < '2025-03-01'",
        ("marketing_opt_in",),
    ),
    Change(
        "placeholder_email",
        "guests",
        "update guests set email = 'noreply@mail.example' where created_at >= onset() and guest_id % 3 = 0",
        ("email",),
    ),
    Change(
        "source_field_moved",
        "guests",
        f"""alter table guests add column document__nationality varchar;
        update guests set document__nationality = nationality, nationality = null
        where _dlt_load_id >= {load_id("onset()")}""",
        ("nationality", "document__nationality"),
    ),
    Change(
        "merge_became_append",
        "reservations",
        f"""insert into reservations
        select * replace ({row_id("_dlt_id")} as _dlt_id)
        from ({LOADED["reservations"].replace("tonight()", "onset()")})
        where confirmation_no in (select confirmation_no from reservations where modified_at >= onset())""",
    ),
    Change(
        "cancellations_not_delivered",
        "reservations",
        f"""update reservations set status = 'confirmed', cancelled_at = null, modified_at = booked_at,
        _dlt_load_id = {load_id("booked_at")} where cancelled_at >= onset()""",
    ),
    Change(
        "one_agency_disconnected",
        "reservations",
        "delete from reservations where booked_at >= onset() and channel = 'expedia'",
    ),
    Change(
        "departures_a_day_early",
        "reservations",
        """update reservations set departure_date = departure_date - 1
        where booked_at >= onset() and channel = 'booking.com'""",
        ("departure_date", "nights", "arrival_date"),
    ),
    Change(
        "commission_at_the_wrong_rate",
        "reservations",
        """update reservations set commission = total_amount * 0.25
        where booked_at >= onset() and channel = 'booking.com'""",
        ("commission",),
    ),
    Change(
        "channel_renamed_from_now_on",
        "reservations",
        "update reservations set channel = 'WEB_DIRECT' where modified_at >= onset() and channel = 'website'",
        ("channel",),
    ),
    Change(
        "only_the_first_night_unnested",
        "reservations__nightly_rates",
        """delete from reservations__nightly_rates
        where _dlt_list_idx > 0 and _dlt_parent_id in (select _dlt_id from reservations where booked_at >= onset())""",
    ),
    Change(
        "one_hotels_night_audit_not_run",
        "folio_postings",
        """delete from folio_postings
        where posted_at >= onset() and property_code = 'BER01' and transaction_code = 'ROOM'""",
    ),
    Change(
        "payments_lost_their_sign",
        "folio_postings",
        """update folio_postings set gross_amount = -gross_amount, net_amount = -net_amount
        where posted_at >= onset() and transaction_code = 'PAYMENT' and property_code = 'LIS01'""",
        ("gross_amount", "net_amount"),
    ),
    Change(
        "old_postings_taxed_at_a_new_rate",
        "folio_postings",
        """update folio_postings
        set net_amount = round(gross_amount / 1.21, 2), vat_amount = gross_amount - round(gross_amount / 1.21, 2)
        where property_code = 'AMS01' and transaction_code <> 'PAYMENT' and posted_at < '2025-04-01'""",
        ("net_amount", "vat_amount"),
    ),
    Change(
        "calendar_ends_at_the_first_page",
        "room_inventory",
        "delete from room_inventory where stay_date >= tonight() + interval 30 day",
    ),
    Change(
        "suites_closed_for_sale",
        "room_inventory",
        "update room_inventory set rooms_available = 0 where room_type = 'suite' and stay_date >= onset()",
        ("rooms_available",),
    ),
    Change(
        "scores_out_of_five",
        "reviews",
        f"""update reviews set score = ceil(score / 2)
        where source <> 'survey' and _dlt_load_id >= {load_id("onset()")}""",
        ("score",),
    ),
    Change(
        "amounts_uploaded_as_text",
        "goodwill_refunds",
        """alter table goodwill_refunds alter "Amount EUR" type varchar using '€' || "Amount EUR" || ',00'""",
        ("amount eur", '"amount eur"'),
    ),
    Change(
        "incremental_filter_skips_early_bookers",
        "stays",
        """delete from stays where arrival_date >= onset()
        and confirmation_no in (select confirmation_no from reservations where booked_at < arrival_date - 21)""",
    ),
    Change(
        "mart_counts_cancelled_rooms",
        "occupancy_daily",
        "create or replace table occupancy_daily as "
        + MODELS["occupancy_daily"].replace("'no_show')", "'no_show') or n.stay_date >= onset()"),
    ),
]

HARMLESS = [
    Change(
        "full_refresh",
        "guests",
        f"update guests set _dlt_load_id = greatest(_dlt_load_id, {load_id('onset()')})",
    ),
    Change(
        "summer_plan_prepared",
        "rate_plans",
        "insert into rate_plans values ('SUM25', 'Summer offer', 0.9, 'Yes', 'Yes')",
    ),
    Change(
        "one_guest_asked_to_be_forgotten",
        "guests",
        f"""update guests set email = null, marketing_opt_in = false,
        _dlt_load_id = greatest(_dlt_load_id, {load_id("onset()")}) where guest_id = 52001""",
    ),
    Change(
        "new_field_from_the_source",
        "reviews",
        f"""alter table reviews add column language varchar;
        update reviews set language = 'en' where _dlt_load_id >= {load_id("onset()")}""",
    ),
]

WAREHOUSE = Warehouse(world, LOADED, MODELS, FAULTS, HARMLESS)

if __name__ == "__main__":
    main(WAREHOUSE)
