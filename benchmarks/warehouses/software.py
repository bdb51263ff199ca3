"""A subscription software company's warehouse for nights.py.

Fivetran copies Salesforce, Stripe, Zendesk and the application's database every six hours. It updates rows in place,
flags deletions, and keeps subscriptions in history mode. Stripe's money is in cents, and the models' is in dollars.
Usage events come from a collector, some of them late. Customers are businesses, so weekends are quiet.
"""

import numpy as np
import pandas as pd
from nights import DAY, FIRST_SCAN, Change, Warehouse, main
from numpy.random import Generator

START, END = FIRST_SCAN - 120 * DAY, FIRST_SCAN + 30 * DAY
FOUNDED = START - 400 * DAY  # accounts and subscriptions are older than the tables of activity
COUNTRIES = pd.DataFrame(
    [
        ("US", "AMER", 0.00, 0.44),
        ("CA", "AMER", 0.05, 0.07),
        ("GB", "EMEA", 0.20, 0.15),
        ("DE", "EMEA", 0.19, 0.12),
        ("FR", "EMEA", 0.20, 0.08),
        ("AU", "APAC", 0.10, 0.09),
        ("SG", "APAC", 0.09, 0.05),
    ],
    columns=["country", "territory", "tax_rate", "share"],
)
PRICES = pd.DataFrame(
    [
        ("price_starter_v1", "Starter", 900, 0.10),
        ("price_starter_v2", "Starter", 1200, 0.26),
        ("price_team_v1", "Team", 2000, 0.12),
        ("price_team_v2", "Team", 2400, 0.22),
        ("price_business_v1", "Business", 3900, 0.16),
        ("price_enterprise_v1", "Enterprise", 6500, 0.14),
    ],
    columns=["price", "plan_name", "cents", "share"],
)


def arrivals(rng: Generator, per_weekday: float, weekend: float, first: pd.Timestamp = START) -> pd.Series:
    days = pd.date_range(first, END - DAY)
    season = np.array([1.03, 1.07, 1.05, 1.0, 0.85, weekend, weekend])[days.day_of_week]
    growth = np.exp(0.0008 * (days - FIRST_SCAN).days.to_numpy() + rng.normal(0, 0.04, len(days)))
    counts = rng.poisson(per_weekday * season * growth)
    seconds = (rng.beta(5, 3.5, counts.sum()) * 86399).astype(int)
    return pd.Series((days.repeat(counts) + pd.to_timedelta(seconds, "s")).sort_values().as_unit("us"))


def later(rng: Generator, at: pd.Series, days: float | np.ndarray, share: float | np.ndarray = 1.0) -> pd.Series:
    wait = pd.to_timedelta((rng.gamma(2, 0.5, len(at)) * days * 86400).astype(int) + 1, "s")
    return (at + wait).where(rng.random(len(at)) < share).dt.as_unit("us")


def pick(rng: Generator, count: int, shares: dict) -> np.ndarray:
    return rng.choice(list(shares), count, p=list(shares.values()))


def make_accounts(rng: Generator) -> pd.DataFrame:
    created = arrivals(rng, 12, 0.25, FOUNDED)
    count = len(created)
    place = COUNTRIES.iloc[rng.choice(len(COUNTRIES), count, p=COUNTRIES.share)].reset_index(drop=True)
    accounts = place.drop(columns="share").assign(
        account=np.arange(count),
        created=created,
        enriched=later(rng, created, 2, 0.9),
        subscribed=later(rng, created, 14, 0.45),
        sector=pick(rng, count, {"Technology": 0.35, "Finance": 0.2, "Retail": 0.2, "Media": 0.15, "Education": 0.1}),
        employees=rng.lognormal(4, 1.1, count).astype(int) + 2,
        seller=rng.integers(0, 4, count),
    )
    accounts["cancelled"] = later(rng, accounts.subscribed, 260, 0.5)
    accounts["merged"] = later(rng, created, 25, 0.03).where(accounts.subscribed.isna())
    return accounts


def make_versions(rng: Generator, accounts: pd.DataFrame) -> pd.DataFrame:
    rows = []
    paying = accounts[accounts.subscribed < END]
    for account, price in zip(paying.itertuples(), rng.choice(len(PRICES), len(paying), p=PRICES.share), strict=True):
        at, seats = account.subscribed, int(rng.lognormal(1.6 + 0.3 * price, 0.5)) + 1
        last = account.cancelled if account.cancelled < END else END
        while at < last:
            rows.append((account.account, at, PRICES.price[price], PRICES.cents[price], seats, "active"))
            at += pd.Timedelta(seconds=int(rng.exponential(75) * 86400) + 3600)
            seats = max(1, seats + rng.choice([-2, -1, 1, 1, 2, 3]))
        if last < END:
            rows.append((account.account, last, *rows[-1][2:5], "canceled"))
    versions = pd.DataFrame(rows, columns=["account", "began", "price", "cents", "seats", "state"])
    versions["began"] = versions.began.dt.as_unit("us")
    return versions.assign(ended=versions.groupby("account").began.shift(-1))


def make_invoices(rng: Generator, accounts: pd.DataFrame, versions: pd.DataFrame) -> pd.DataFrame:
    paying = accounts.loc[accounts.subscribed < END, ["account", "subscribed", "tax_rate"]]
    cycles = pd.concat(paying.assign(issued=paying.subscribed + pd.DateOffset(months=month)) for month in range(19))
    cycles = cycles[cycles.issued.between(START, END)].astype({"issued": "datetime64[us]"}).sort_values("issued")
    invoices = pd.merge_asof(cycles, versions.sort_values("began"), left_on="issued", right_on="began", by="account")
    invoices = invoices[invoices.state == "active"].reset_index(drop=True)
    by_card = (invoices.account % 5 > 0).to_numpy()
    invoices = invoices.assign(invoice=invoices.index, by_card=by_card, net=invoices.seats * invoices.cents)
    invoices["levy"] = (invoices.net * invoices.tax_rate).round().astype(int)
    invoices["paid"] = later(rng, invoices.issued, np.where(by_card, 0.06, 14), 0.98)
    invoices["written_off"] = (invoices.issued + 45 * DAY).where(invoices.paid.isna())
    return invoices


def make_users(rng: Generator, accounts: pd.DataFrame) -> pd.DataFrame:
    kept = accounts[accounts.merged.isna()]
    users = kept.loc[kept.index.repeat(rng.geometric(0.45, len(kept))), ["account", "created"]].reset_index(drop=True)
    founder = ~users.account.duplicated().to_numpy()
    users["invited"] = later(rng, users.created, np.where(founder, 0.002, 20))
    users["verified"] = later(rng, users.invited, 0.5, 0.93)
    users["removed"] = later(rng, users.verified, 150, 0.15)
    users["access"] = np.where(founder, "owner", pick(rng, len(users), {"member": 0.7, "admin": 0.1, "viewer": 0.2}))
    users = users[users.invited < END].sort_values("invited", ignore_index=True)
    return users.assign(person=users.index + 10000)


def active_users(rng: Generator, users: pd.DataFrame, at: pd.Series) -> pd.DataFrame:
    """One user for each time, drawn from those who could sign in by then."""
    able = users[users.verified.notna() & ~(users.removed < END)].sort_values("verified")
    chosen = (rng.random(len(at)) * able.verified.searchsorted(at)).astype(int)
    return able.iloc[chosen][["person", "account"]].reset_index(drop=True)


def make_events(rng: Generator, users: pd.DataFrame) -> pd.DataFrame:
    happened = arrivals(rng, 380, 0.3)
    count = len(happened)
    actions = {"board_viewed": 0.42, "task_created": 0.24, "comment_added": 0.16, "search_run": 0.11, "exported": 0.07}
    events = active_users(rng, users, happened).assign(
        event=np.arange(count),
        happened=happened,
        action=pick(rng, count, actions),
        client=pick(rng, count, {"web": 0.6, "desktop": 0.22, "mobile": 0.18}),
        milliseconds=rng.lognormal(5.6, 0.6, count).astype(int),
    )
    offline = (events.client == "mobile") & (rng.random(count) < 0.3)  # phones send their queue when next opened
    return events.assign(received=later(rng, happened, np.where(offline, 0.7, 0.00005)))


def make_tickets(rng: Generator, users: pd.DataFrame) -> pd.DataFrame:
    opened = arrivals(rng, 45, 0.2)
    count = len(opened)
    tickets = active_users(rng, users, opened).assign(
        ticket=np.arange(count) + 30000,
        opened=opened,
        answered=later(rng, opened, 0.2),
        urgency=pick(rng, count, {"low": 0.2, "normal": 0.58, "high": 0.18, "urgent": 0.04}),
        via=pick(rng, count, {"email": 0.5, "chat": 0.35, "web": 0.15}),
        verdict=pick(rng, count, {"good": 0.87, "bad": 0.13}),
    )
    tickets["solved"] = later(rng, tickets.answered, 2, 0.99)
    return tickets.assign(closed=tickets.solved + 4 * DAY, rated=later(rng, tickets.solved, 0.6, 0.3))


def make_deals(rng: Generator, accounts: pd.DataFrame) -> pd.DataFrame:
    opened = arrivals(rng, 20, 0.05)
    count, kept = len(opened), accounts[accounts.merged.isna()]
    deals = pd.DataFrame({"deal": np.arange(count), "opened": opened, "qualified": later(rng, opened, 4)})
    deals["account"] = kept.account.to_numpy()[(rng.random(count) * kept.created.searchsorted(opened)).astype(int)]
    deals["proposed"] = later(rng, deals.qualified, 7, 0.65)
    deals["decided"] = later(rng, deals.proposed.fillna(deals.qualified), 9)
    deals["won"] = deals.proposed.notna() & (rng.random(count) < 0.45)
    return deals.assign(worth=rng.lognormal(8.8, 0.6, count).round(-2), forecast_days=rng.integers(20, 50, count))


def world(rng: Generator) -> dict[str, pd.DataFrame]:
    accounts = make_accounts(rng)
    versions, users = make_versions(rng, accounts), make_users(rng, accounts)
    return {
        "w_accounts": accounts,
        "w_prices": PRICES,
        "w_versions": versions,
        "w_invoices": make_invoices(rng, accounts, versions),
        "w_users": users,
        "w_events": make_events(rng, users),
        "w_tickets": make_tickets(rng, users),
        "w_deals": make_deals(rng, accounts),
        "w_days": pd.DataFrame({"day": pd.date_range(START, END)}),
    }


def seen(column: str, clock: str = "tonight()") -> str:
    return f"case when {column} < {clock} then {column} end"


def newest(first: str, *others: str, clock: str = "tonight()") -> str:
    return f"greatest({first}, {', '.join(seen(column, clock) for column in others)})"


def synced(changed: str) -> str:
    return f"time_bucket(interval 6 hour, {changed}) + interval 367 minute as _fivetran_synced"


def tickets_as_of(clock: str) -> str:
    """Every ticket opened before tonight, in the state that it had at `clock`."""
    return f"""select *, {synced("updated_at")} from (
        select ticket as id, person as requester_id, urgency as priority, via as via_channel,
            case when closed < {clock} then 'closed' when solved < {clock} then 'solved'
                 when answered < {clock} then 'open' else 'new' end as status,
            opened as created_at, {seen("answered", clock)} as first_reply_at, {seen("solved", clock)} as solved_at,
            case when rated < {clock} then verdict end as satisfaction,
            {newest("opened", "answered", "solved", "closed", "rated", clock=clock)} as updated_at
        from w_tickets where opened < tonight())"""


ACCOUNT_ID = "'001' || upper(left(md5('account' || account), 15))"
SUBSCRIPTION_ID = "'sub_' || left(md5('subscription' || account), 14)"

LOADED = {
    "salesforce_account": f"""select *, {synced("system_modstamp")} from (
        select {ACCOUNT_ID} as id,
            'Company ' || upper(left(md5(account::varchar), 6)) || [' Inc', ' Ltd', '', ' '][account % 4 + 1] as name,
            case when cancelled < tonight() then 'Former Customer' when subscribed < tonight() then 'Customer'
                 else 'Prospect' end as type,
            country as billing_country_code, territory as territory_c,
            '005' || upper(left(md5(territory || seller), 15)) as owner_id,
            case when enriched < tonight() then sector end as industry,
            case when enriched < tonight() then employees end as number_of_employees,
            null::varchar as fax, created as created_date,
            {newest("created", "enriched", "subscribed", "cancelled", "merged")} as system_modstamp,
            coalesce(merged < tonight(), false) as _fivetran_deleted
        from w_accounts where created < tonight())""",
    "salesforce_opportunity": f"""select *, (amount * probability / 100)::decimal(18, 2) as expected_revenue,
            {synced("system_modstamp")} from (
        select '006' || upper(left(md5('deal' || deal), 15)) as id, {ACCOUNT_ID} as account_id,
            case when decided < tonight() then if(won, 'Closed Won', 'Closed Lost')
                 when proposed < tonight() then 'Proposal' when qualified < tonight() then 'Qualified'
                 else 'Discovery' end as stage_name,
            case stage_name when 'Closed Won' then 100 when 'Closed Lost' then 0 when 'Proposal' then 60
                 when 'Qualified' then 25 else 10 end::double as probability,
            case when qualified < tonight() then worth::decimal(18, 2) end as amount,
            coalesce({seen("decided")}, opened + to_days(forecast_days::int))::date as close_date,
            decided < tonight() as is_closed, won and decided < tonight() as is_won, opened as created_date,
            {newest("opened", "qualified", "proposed", "decided")} as system_modstamp, false as _fivetran_deleted
        from w_deals where opened < tonight())""",
    "stripe_price": """select price as id, plan_name as nickname, cents as unit_amount, 'usd' as currency,
        'month' as recurring_interval, tonight() + interval 7 minute as _fivetran_synced from w_prices""",
    "stripe_subscription_history": f"""select {SUBSCRIPTION_ID} as id, {ACCOUNT_ID} as salesforce_account_id,
            price as price_id, seats as quantity, state as status, began as _fivetran_start,
            coalesce({seen("ended")} - interval 1 millisecond, '9999-12-31 23:59:59.999') as _fivetran_end,
            not coalesce(ended < tonight(), false) as _fivetran_active, {synced(newest("began", "ended"))}
        from w_versions where began < tonight()""",
    "stripe_invoice": f"""select 'in_' || left(md5('invoice' || invoice), 16) as id,
            {SUBSCRIPTION_ID} as subscription_id, price as price_id, issued as created,
            if(by_card, 'charge_automatically', 'send_invoice') as collection_method,
            case when paid < tonight() then 'paid' when written_off < tonight() then 'uncollectible'
                 else 'open' end as status,
            seats as quantity, net as subtotal, levy as tax, net + levy as total,
            if(paid < tonight(), net + levy, 0) as amount_paid, if(paid < tonight(), 0, net + levy) as amount_remaining,
            {seen("paid")} as status_transitions_paid_at, {synced(newest("issued", "paid", "written_off"))}
        from w_invoices where issued < tonight()""",
    "app_user": f"""select person as id, {ACCOUNT_ID} as account_id,
            if(person % 53 = 0, 'User', 'user') || person || '@company' || account || '.example' as email,
            access as role, invited as created_at, {seen("verified")} as verified_at,
            coalesce(removed < tonight(), false) as _fivetran_deleted,
            {synced(newest("invited", "verified", "removed"))}
        from w_users where invited < tonight()""",
    "usage_event": """select md5('event' || event)::uuid::varchar as message_id, person as user_id,
            action as event_name, client as platform, happened as occurred_at, received as received_at,
            json_object('duration_ms', milliseconds, 'workspace', 'w' || account, 'cached', event % 3 = 0) as properties
        from w_events where received < tonight()""",
    "zendesk_ticket": tickets_as_of("tonight()"),
    # Only contracts with an account manager are snapshotted.
    "enterprise_seats_daily": f"""select day::date as date_day, {SUBSCRIPTION_ID} as subscription_id,
            seats as seats_purchased,
            ceil(seats * (0.45 + hash(account, day) % 50 / 100) * if(isodow(day) > 5, 0.3, 1))::int as seats_active,
            (seats * cents / 100)::decimal(12, 2) as mrr, (seats * cents * 12 / 100)::decimal(12, 2) as arr
        from w_days, w_versions
        where price = 'price_enterprise_v1' and state = 'active' and day < tonight()
            and began < day + interval 1 day and coalesce(ended, '2100-01-01') >= day + interval 1 day""",
}

MODELS = {
    "dim_accounts": """with current_subscriptions as (
            select s.salesforce_account_id, p.nickname, s.quantity, s.quantity * p.unit_amount as mrr_cents
            from stripe_subscription_history s join stripe_price p on p.id = s.price_id
            where s._fivetran_active and s.status = 'active')
        select a.id as account_id, trim(a.name) as account_name, a.type as account_type, a.territory_c as territory,
            a.industry, a.created_date as created_at, s.nickname as plan_name, coalesce(s.quantity, 0) as seats,
            cast(coalesce(s.mrr_cents, 0) / 100 as decimal(12, 2)) as mrr
        from salesforce_account a left join current_subscriptions s on s.salesforce_account_id = a.id
        where not a._fivetran_deleted""",
    "fct_invoices": """select i.id as invoice_id, s.salesforce_account_id as account_id, p.nickname as plan_name,
            i.created as invoiced_at, i.status, cast(i.subtotal / 100 as decimal(12, 2)) as net_usd,
            cast(i.total / 100 as decimal(12, 2)) as gross_usd,
            cast(i.amount_remaining / 100 as decimal(12, 2)) as outstanding_usd
        from stripe_invoice i
        left join stripe_subscription_history s on s.id = i.subscription_id and s._fivetran_active
        join stripe_price p on p.id = i.price_id""",
    "mart_billings_monthly": """select cast(date_trunc('month', i.invoiced_at) as date) as invoice_month, a.territory,
            i.plan_name, count(*) as invoices, sum(i.net_usd) as billings_usd, sum(i.outstanding_usd) as outstanding_usd
        from fct_invoices i join dim_accounts a on a.account_id = i.account_id group by 1, 2, 3""",
    "mart_usage_daily": """select cast(e.occurred_at as date) as date_day, e.platform, count(*) as events,
            count(distinct e.user_id) as active_users, count(distinct u.account_id) as active_accounts
        from usage_event e left join app_user u on u.id = e.user_id group by 1, 2""",
}

FAULTS = [
    Change(
        "one_sellers_accounts_hidden_from_the_connector",
        "salesforce_account",
        """update salesforce_account set _fivetran_deleted = true, _fivetran_synced = onset() + interval 727 minute
        where owner_id = '005' || upper(left(md5('EMEA2'), 15))""",
        ("_fivetran_deleted", "owner_id"),
    ),
    Change(
        "import_overwrote_headcounts",
        "salesforce_account",
        """update salesforce_account set number_of_employees = 0,
            system_modstamp = greatest(system_modstamp, onset() + interval 10 hour),
            _fivetran_synced = greatest(_fivetran_synced, onset() + interval 727 minute)
        where hash(id) % 6 = 0 and created_date < onset()""",
        ("number_of_employees",),
    ),
    Change(
        "probability_became_a_fraction",
        "salesforce_opportunity",
        "update salesforce_opportunity set probability = probability / 100 where system_modstamp >= onset()",
        ("probability", "expected_revenue", "stage_name"),
    ),
    Change(
        "connector_paused",
        "salesforce_opportunity",
        "create or replace table salesforce_opportunity as "
        + LOADED["salesforce_opportunity"].replace("tonight()", "onset()"),
    ),
    Change(
        "price_listed_twice",
        "stripe_price",
        "insert into stripe_price select * replace (2600 as unit_amount) from stripe_price where id = 'price_team_v2'",
    ),
    Change("legacy_price_purged", "stripe_price", "delete from stripe_price where id = 'price_starter_v1'"),
    Change(
        "versions_closed_without_successors",
        "stripe_subscription_history",
        """delete from stripe_subscription_history where _fivetran_start >= onset()
        and id in (select id from stripe_subscription_history where _fivetran_start < onset())""",
    ),
    Change(
        "paid_invoices_still_owed",
        "stripe_invoice",
        "update stripe_invoice set amount_remaining = total where status_transitions_paid_at >= onset()",
        ("amount_remaining", "amount_paid", "total"),
    ),
    Change(
        "tax_no_longer_charged",
        "stripe_invoice",
        """update stripe_invoice set tax = 0, total = subtotal, amount_paid = least(amount_paid, subtotal),
        amount_remaining = least(amount_remaining, subtotal) where created >= onset()""",
        ("tax", "total"),
    ),
    Change(
        "resync_lost_an_old_week",
        "stripe_invoice",
        "delete from stripe_invoice where created >= '2025-02-17' and created < '2025-02-24'",
    ),
    Change(
        "new_emails_hashed",
        "app_user",
        "update app_user set email = sha256(email) where _fivetran_synced > onset() + interval 1 hour",
        ("email",),
    ),
    Change(
        "account_ids_cut_to_fifteen_characters",
        "app_user",
        "update app_user set account_id = left(account_id, 15) where created_at >= onset()",
        ("account_id",),
    ),
    Change(
        "desktop_retries_under_new_ids",
        "usage_event",
        """insert into usage_event select * replace (md5(message_id)::uuid::varchar as message_id)
        from usage_event where received_at >= onset() and platform = 'desktop'""",
    ),
    Change(
        "one_event_no_longer_tracked",
        "usage_event",
        "delete from usage_event where received_at >= onset() and event_name = 'search_run'",
    ),
    Change(
        "durations_in_seconds",
        "usage_event",
        """update usage_event set properties = json_merge_patch(properties,
        json_object('duration_ms', (properties ->> 'duration_ms')::int / 1000)) where received_at >= onset()""",
        ("properties",),
    ),
    Change(
        "mobile_events_anonymous",
        "usage_event",
        "update usage_event set user_id = null where received_at >= onset() and platform = 'mobile'",
        ("user_id",),
    ),
    Change(
        "cursor_on_creation_time",
        "zendesk_ticket",
        f"""delete from zendesk_ticket where created_at < onset();
        insert into zendesk_ticket from ({tickets_as_of("onset()")}) where created_at < onset()""",
    ),
    Change(
        "snapshot_cut_short",
        "enterprise_seats_daily",
        "delete from enterprise_seats_daily where date_day >= onset() and subscription_id >= 'sub_e'",
    ),
    Change(
        "seat_columns_swapped",
        "enterprise_seats_daily",
        """update enterprise_seats_daily set seats_active = seats_purchased, seats_purchased = seats_active
        where date_day >= onset()""",
        ("seats_active", "seats_purchased"),
    ),
    Change(
        "lookback_appended_without_merging",
        "fct_invoices",
        """insert into fct_invoices from fct_invoices
        where invoiced_at >= onset() - interval 3 day and invoiced_at < tonight() - interval 1 day""",
    ),
    Change(
        "mart_no_longer_rebuilt",
        "mart_billings_monthly",
        "create or replace table mart_billings_monthly as "
        + MODELS["mart_billings_monthly"].replace("group by", "where i.invoiced_at < onset() group by"),
    ),
]

HARMLESS = [
    Change(
        "historical_resync",
        "stripe_invoice",
        "update stripe_invoice set _fivetran_synced = greatest(_fivetran_synced, onset() + interval 727 minute)",
    ),
    Change(
        "price_created_before_launch",
        "stripe_price",
        """insert into stripe_price select * replace ('price_business_v2' as id, 4400 as unit_amount)
        from stripe_price where id = 'price_business_v1'""",
    ),
    Change("custom_field_added", "salesforce_account", "alter table salesforce_account add column partner_c varchar"),
    Change(
        "one_company_renamed",
        "salesforce_account",
        """update salesforce_account set name = 'Northwind Labs Ltd',
            system_modstamp = greatest(system_modstamp, onset() + interval 9 hour),
            _fivetran_synced = greatest(_fivetran_synced, onset() + interval 727 minute)
        where id = '001' || upper(left(md5('account700'), 15))""",
    ),
]

WAREHOUSE = Warehouse(world, LOADED, MODELS, FAULTS, HARMLESS)

if __name__ == "__main__":
    main(WAREHOUSE)
