"""A regional lender's warehouse for nights.py.

Columns keep the core banking system's short upper-case names. Debezium delivers customers as a log of changes, and
loans as rows merged in place, with times in epoch milliseconds. Stitch loads payments, card transactions and the
ledger. Payments, rates and the ledger move on business days only, so Mondays carry the weekend's instalments.
Open-ended rows end on 9999-12-31, and the ledger's dates are numbers such as 20250505.
"""

import numpy as np
import pandas as pd
from nights import DAY, FIRST_SCAN, Change, Warehouse, main
from numpy.random import Generator

START, END = FIRST_SCAN - 110 * DAY, FIRST_SCAN + 30 * DAY
FOUNDED = START - 400 * DAY  # customers and loans are older than the tables of activity
BRANCHES = pd.DataFrame(
    [
        ("011", "COLUMBUS MAIN", "OH", "EAST"),
        ("012", "DAYTON", "OH", "EAST"),
        ("014", "TOLEDO", "OH", "EAST"),
        ("021", "PITTSBURGH", "PA", "EAST"),
        ("031", "DETROIT", "MI", "NRTH"),
        ("032", "LANSING", "MI", "NRTH"),
        ("041", "MADISON", "WI", "NRTH"),
        ("051", "INDIANAPOLIS", "IN", "WEST"),
        ("052", "FORT WAYNE", "IN", "WEST"),
        ("061", "PEORIA", "IL", "WEST"),
    ],
    columns=["branch", "title", "state", "region"],
)
MERCHANTS = pd.DataFrame(
    [
        ("5411", "GROC", 48, 0.28),
        ("5812", "DINE", 34, 0.14),
        ("5814", "DINE", 12, 0.16),
        ("5541", "FUEL", 38, 0.14),
        ("5311", "RETL", 60, 0.12),
        ("5912", "RETL", 22, 0.08),
        ("4900", "UTIL", 110, 0.04),
        ("7011", "TRVL", 190, 0.03),
        ("0742", "SVCS", 120, 0.01),
    ],
    columns=["code", "category", "typical", "share"],
)
BENCHMARKS = {"SOFR": 4.31, "UST1Y": 4.12, "UST2Y": 3.96, "UST5Y": 4.05, "UST10Y": 4.38}


def arrivals(rng: Generator, per_day: float, week: list[float], first: pd.Timestamp = START) -> pd.Series:
    days = pd.date_range(first, END - DAY)
    counts = rng.poisson(per_day * np.array(week)[days.day_of_week] * rng.lognormal(0, 0.035, len(days)))
    seconds = (rng.beta(6, 4.5, counts.sum()) * 86399).astype(int)
    return pd.Series((days.repeat(counts) + pd.to_timedelta(seconds, "s")).sort_values().as_unit("us"))


def later(rng: Generator, at: pd.Series, days: float | np.ndarray, share: float = 1.0) -> pd.Series:
    wait = pd.to_timedelta((rng.gamma(2, 0.5, len(at)) * days * 86400).astype(int) + 1, "s")
    return (at + wait).where(rng.random(len(at)) < share).dt.as_unit("us")


def on_business_day(at: pd.Series) -> pd.Series:
    return (at + pd.to_timedelta(np.array([0, 0, 0, 0, 0, 2, 1])[at.dt.day_of_week], "D")).dt.as_unit("us")


def existing(rng: Generator, customers: pd.DataFrame, at: pd.Series) -> pd.DataFrame:
    """One customer for each time, drawn from those who had joined by then and who stay."""
    staying = customers[customers.erased.isna()]
    chosen = (rng.random(len(at)) * staying.joined.searchsorted(at)).astype(int)
    return staying.iloc[chosen][["customer", "branch"]].reset_index(drop=True)


def make_customers(rng: Generator) -> pd.DataFrame:
    joined = arrivals(rng, 14, [1.1, 1, 1, 1, 1.1, 0.4, 0.1], FOUNDED - 30 * DAY)
    count = len(joined)
    home = rng.integers(0, len(BRANCHES), count)
    customers = BRANCHES.iloc[home][["branch", "state"]].reset_index(drop=True)
    customers = customers.assign(
        customer=np.arange(count) + 7000001,
        joined=joined,
        postcode=43000 + 1700 * home + rng.integers(0, 12, count),
        born=pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 19000, count), "D"),
        income=rng.lognormal(11, 0.4, count).round(-2),
        checked=later(rng, joined, 2, 0.98),
    )
    customers["reviewed"] = later(rng, customers.checked, 150, 0.6)
    return customers.assign(erased=later(rng, joined, 60).where(customers.checked.isna()))


def make_grades(rng: Generator, customers: pd.DataFrame) -> pd.DataFrame:
    versions, began = [], on_business_day(customers.joined.dt.normalize())
    grade = rng.choice([1, 2, 3, 4, 5, 6], len(customers), p=[0.14, 0.26, 0.28, 0.18, 0.1, 0.04])
    while (began < END).any():
        following = on_business_day(began + pd.to_timedelta(rng.geometric(1 / 200, len(began)) + 5, "D"))
        version = pd.DataFrame({"customer": customers.customer, "grade": grade, "began": began, "next": following})
        versions.append(version[began < END])
        began, grade = following, grade + np.select([grade == 1, grade == 6], [1, -1], rng.choice([-1, 1], len(grade)))
    return pd.concat(versions, ignore_index=True)


def make_loans(rng: Generator, customers: pd.DataFrame) -> pd.DataFrame:
    funded = arrivals(rng, 13, [1, 1, 1, 1, 1.2, 0, 0], FOUNDED)
    count = len(funded)
    kind = rng.choice(3, count, p=[0.45, 0.4, 0.15])
    return existing(rng, customers, funded).assign(
        loan=np.arange(count) + 40000001,
        funded=funded,
        product=np.array(["AUTO", "PERS", "HIMP"])[kind],
        principal=(np.array([21000, 8000, 16000])[kind] * rng.lognormal(0, 0.35, count)).round(-2),
        rate=(np.array([6.9, 11.5, 8.4])[kind] + rng.normal(0, 0.8, count)).round(2),
        months=rng.choice([24, 36, 48, 60], count),
    )


def make_repayments(rng: Generator, loans: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The instalments paid, and the loans charged off 120 days after their borrowers stopped paying."""
    count, monthly = len(loans), loans.rate / 1200
    instalment = (loans.principal * monthly / (1 - (1 + monthly) ** -loans.months)).round(2)
    method = rng.choice(["ACH", "WEB", "CHK", "TLR"], count, p=[0.58, 0.24, 0.11, 0.07])
    balance, paying, payments, losses = loans.principal, np.ones(count, bool), [], []
    for month in range(1, 19):
        due = loans.funded.dt.normalize() + pd.DateOffset(months=month)
        stops = paying & (rng.random(count) < 0.006)
        losses.append(loans[["loan"]].assign(charged=on_business_day(due + 120 * DAY), loss=balance)[stops])
        paying = paying & ~stops
        settles = rng.random(count) < 0.008
        delay = np.where((method != "ACH") & (rng.random(count) < 0.2), rng.integers(1, 21, count), 0)
        interest = (balance * monthly).round(2)
        repaid = balance.where(settles, instalment - interest).round(2)
        balance = (balance - repaid).round(2)
        posted = on_business_day(due + pd.to_timedelta(delay * 86400 + rng.integers(8 * 3600, 19 * 3600, count), "s"))
        rows = loans[["loan", "branch"]].assign(
            due=due, posted=posted, method=method, repaid=repaid, interest=interest, balance=balance
        )
        payments.append(rows.assign(fee=np.where(delay > 10, 25, 0))[paying & (posted < END)])
        paying = paying & ~settles
    paid = pd.concat(payments).sort_values(["posted", "loan"], ignore_index=True)
    lost = pd.concat(losses, ignore_index=True)
    return paid.assign(payment=paid.index + 900001), lost.assign(recovered=later(rng, lost.charged, 40, 0.3))


def make_purchases(rng: Generator, customers: pd.DataFrame) -> pd.DataFrame:
    authorised = arrivals(rng, 310, [0.9, 0.92, 0.95, 1, 1.2, 1.25, 0.8])
    count = len(authorised)
    merchant = MERCHANTS.iloc[rng.choice(len(MERCHANTS), count, p=MERCHANTS.share)].reset_index(drop=True)
    refund = (merchant.category == "RETL") & (rng.random(count) < 0.15)
    purchases = existing(rng, customers, authorised).assign(
        purchase=np.arange(count) + 310000000,
        authorised=authorised,
        code=merchant.code,
        category=merchant.category,
        amount=(merchant.typical * rng.lognormal(0, 0.6, count) * np.where(refund, -1, 1)).round(2),
        entry=rng.choice(["CHIP", "CTLS", "ECOM", "MAG"], count, p=[0.33, 0.4, 0.24, 0.03]),
        response=rng.choice(["00", "51", "05"], count, p=[0.955, 0.03, 0.015]),
        received=later(rng, authorised, np.where(rng.random(count) < 0.03, 0.8, 0.0001)),  # offline terminals are late
    )
    clearing = purchases.received.dt.normalize() + pd.to_timedelta(rng.choice([28, 28, 52], count), "h")
    purchases["settled"] = on_business_day(clearing).where(purchases.response == "00")
    return purchases.assign(with_tip=(purchases.amount * np.where(merchant.code == "5812", 1.18, 1)).round(2))


def make_balances(rng: Generator, customers: pd.DataFrame) -> pd.DataFrame:
    """Savings accounts, in cents. Interest accrues daily and is credited on the month's last day."""
    count, days = 260, []
    holders = existing(rng, customers, pd.Series([START] * count)).assign(account=np.arange(count) + 2200001)
    opened = np.where(np.arange(count) < 235, 0, np.sort(rng.integers(-1400, 140, count)))
    closing = np.where(opened > 0, 0, rng.lognormal(13.4, 0.7, count)).astype(int)
    accrued = np.zeros(count, int)
    for number, day in enumerate(pd.date_range(START, END - DAY)):
        opening, activity = closing, [1, 1, 1, 1, 1.6, 0.4, 0.2][day.day_of_week]
        credits = (rng.lognormal(9.8, 0.6, count) * (rng.random(count) < 0.15 * activity)).astype(int)
        credits = np.where(opened > number, 0, credits + (opened == number) * (number > 0) * 150000)
        debits = (rng.lognormal(9.6, 0.6, count) * (rng.random(count) < 0.17 * activity)).astype(int)
        debits = np.minimum(debits, opening // 2)
        accrued = accrued + np.rint(opening * 0.031 / 365).astype(int)
        if day.is_month_end:
            credits, accrued = credits + accrued, np.zeros(count, int)
        closing = opening + credits - debits
        rows = holders.assign(day=day, opening=opening, credits=credits, debits=debits, accrued=accrued)
        days.append(rows[opened <= number])
    return pd.concat(days, ignore_index=True)


def make_rates(rng: Generator) -> pd.DataFrame:
    days = pd.DataFrame({"day": pd.bdate_range(START, END)})
    market = rng.normal(0, 0.015, len(days)).cumsum()
    return pd.concat(
        days.assign(benchmark=name, rate=(level + market + rng.normal(0, 0.008, len(days))).round(3))
        for name, level in BENCHMARKS.items()
    )


def world(rng: Generator) -> dict[str, pd.DataFrame]:
    customers = make_customers(rng)
    loans = make_loans(rng, customers)
    payments, losses = make_repayments(rng, loans)
    return {
        "w_branches": BRANCHES,
        "w_customers": customers,
        "w_grades": make_grades(rng, customers),
        "w_loans": loans,
        "w_payments": payments,
        "w_losses": losses,
        "w_purchases": make_purchases(rng, customers),
        "w_balances": make_balances(rng, customers),
        "w_rates": make_rates(rng),
    }


def money(amount: str) -> str:
    return f"({amount})::decimal(15, 2)"


def stitched(changed: str) -> str:
    return f"date_trunc('hour', {changed}) + interval 64 minute as _sdc_batched_at, 1 as _sdc_table_version"


def loans_as_of(clock: str) -> str:
    """Every loan funded before tonight, in the state that it had at `clock`."""
    return f"""select loan as LN_NO, customer as CUST_NO, branch as BR_CD, product as PRD_CD, funded::date as ORIG_DT,
            (funded + to_months(months::int))::date as MAT_DT, months as TERM_MO, rate::decimal(7, 4) as INT_RT,
            {money("principal")} as ORIG_AMT,
            {money("if(charged is null, coalesce(owed, principal), 0)")} as CUR_BAL, last_paid::date as LST_PMT_DT,
            case when charged is not null then 'CO' when owed = 0 then 'PO' else 'AC' end as STS_CD,
            if(coalesce(last_paid, charged) is null, 'c', 'u') as __op,
            epoch_ms(greatest(funded, last_paid, charged)) as __source_ts_ms, 'false' as __deleted
        from w_loans
        left join (select loan, min(balance) as owed, max(posted) as last_paid
                   from w_payments where posted < {clock} group by loan) using (loan)
        left join (from w_losses where charged < {clock}) using (loan)
        where funded < tonight()"""


POSTED = f"posted >= '{START}' and posted < tonight()"

LOADED = {
    "br_ref": "select branch as BR_CD, title as BR_NM, state as ST_CD, region as RGN_CD from w_branches",
    "cust_cdc": f"""select customer as CUST_NO, branch as BR_CD, state as ST_CD, postcode::varchar as ZIP_CD,
            if(customer % 400 = 0, date '1900-01-01', born::date) as BRTH_DT, joined::date as OPN_DT,
            {money("if(customer % 17 = 0, null, income * if(step = 3, 1.05, 1))")} as ANN_INC,
            if(step in (2, 3), 'V', 'P') as KYC_STS, ['c', 'u', 'u', 'd'][step] as __op,
            epoch_ms(changed) as __source_ts_ms, epoch(changed)::bigint * 8 + step as __lsn
        from (select *, [joined, checked, reviewed, erased][step] as changed from w_customers, range(1, 5) steps(step))
        where changed < tonight()""",
    "rsk_grd_hist": """select customer as CUST_NO, 'R' || grade as RSK_GRD,
            [0.002, 0.006, 0.015, 0.035, 0.08, 0.18][grade]::decimal(6, 4) as PD_12M, began::date as EFF_DT,
            if(next < tonight(), next::date - 1, date '9999-12-31') as EXP_DT, if(next < tonight(), 'N', 'Y') as CUR_FLG
        from w_grades where began < tonight()""",
    "ln_mstr": loans_as_of("tonight()"),
    "ln_pmt": f"""select payment as PMT_ID, loan as LN_NO, due::date as DUE_DT, posted as POST_TS, method as CHNL_CD,
            {money("repaid + interest + fee")} as PMT_AMT, {money("repaid")} as PRIN_AMT,
            {money("interest")} as INT_AMT, {money("fee")} as FEE_AMT, {stitched("posted")}
        from w_payments where {POSTED}""",
    "ln_chg_off": f"""select loan as LN_NO, charged::date as CO_DT, {money("loss")} as CO_AMT,
            {money("if(recovered < tonight(), loss * 0.2, 0)")} as RCVY_AMT
        from w_losses where charged >= '{START}' and charged < tonight()""",
    "crd_txn": f"""select purchase as TXN_ID, customer as CUST_NO,
            '4000********' || lpad((hash(customer) % 10000)::varchar, 4, '0') as PAN_MSK, authorised as AUTH_TS,
            code as MCC, category as MCC_GRP, entry as POS_MD, response as RESP_CD, {money("amount")} as AUTH_AMT,
            case when settled < tonight() then settled::date end as STL_DT,
            case when settled < tonight() then {money("with_tip")} end as STL_AMT,
            {stitched("if(settled < tonight(), settled, received)")}
        from w_purchases where received < tonight()""",
    "sav_bal_dly": f"""select day::date as BUS_DT, account as ACCT_NO, customer as CUST_NO,
            {money("opening / 100")} as OPN_BAL, {money("credits / 100")} as CR_AMT, {money("debits / 100")} as DR_AMT,
            {money("(opening + credits - debits) / 100")} as CLS_BAL, {money("accrued / 100")} as ACCR_MTD
        from w_balances where day < tonight()""",
    "mkt_rt": "select day::date as RT_DT, benchmark as IDX_CD, rate as RT_PCT from w_rates where day < tonight()",
    # One journal for each branch and day: cash is debited, and principal, interest and fees are credited.
    "gl_jrnl": f"""select 'LN' || strftime(day, '%y%m%d') || branch as JRNL_ID, line as LINE_NO,
            strftime(day, '%Y%m%d')::int as POST_DT, branch as BR_CD,
            ['100100', '140200', '410100', '420300'][line] as GL_ACCT, if(line = 1, 'D', 'C') as DC_IND,
            {money("amounts[line]")} as AMT, {stitched("day + interval 22 hour")}
        from (select posted::date as day, branch,
                  [sum(repaid + interest + fee), sum(repaid), sum(interest), sum(fee)] as amounts
              from w_payments where {POSTED} group by all), range(1, 5) lines(line)
        where amounts[line] > 0""",
}

MODELS = {
    "dim_cust": """select c.CUST_NO, c.BR_CD, c.ST_CD, c.OPN_DT, c.ANN_INC, c.KYC_STS, g.RSK_GRD
        from (select *, row_number() over (partition by CUST_NO order by __lsn desc) as RN from cust_cdc) c
        left join rsk_grd_hist g on g.CUST_NO = c.CUST_NO and g.CUR_FLG = 'Y'
        where c.RN = 1 and c.__op <> 'd'""",
    "rpt_crd_dly": """select cast(t.AUTH_TS as date) as TXN_DT, b.RGN_CD, t.MCC_GRP, count(*) as TXN_CNT,
            sum(t.AUTH_AMT) as AUTH_AMT, coalesce(sum(t.STL_AMT), 0) as STL_AMT
        from crd_txn t join dim_cust c on c.CUST_NO = t.CUST_NO join br_ref b on b.BR_CD = c.BR_CD
        where t.RESP_CD = '00' group by 1, 2, 3""",
    "rpt_coll_mthly": """select last_day(cast(p.POST_TS as date)) as MTH_END_DT, b.RGN_CD, l.PRD_CD,
            count(*) as PMT_CNT, sum(p.PRIN_AMT) as PRIN_AMT, sum(p.INT_AMT + p.FEE_AMT) as INC_AMT
        from ln_pmt p join ln_mstr l on l.LN_NO = p.LN_NO join br_ref b on b.BR_CD = l.BR_CD group by 1, 2, 3""",
}

FAULTS = [
    Change(
        "branch_codes_lost_their_zeros",
        "br_ref",
        "update br_ref set BR_CD = ltrim(BR_CD, '0') where RGN_CD = 'WEST'",
        ("br_cd",),
    ),
    Change(
        "change_log_carries_only_inserts",
        "cust_cdc",
        "delete from cust_cdc where __op <> 'c' and __source_ts_ms >= epoch_ms(onset())",
    ),
    Change(
        "updates_arrive_without_unchanged_columns",
        "cust_cdc",
        """update cust_cdc set ZIP_CD = '__debezium_unavailable_value'
        where __op = 'u' and __source_ts_ms >= epoch_ms(onset())""",
        ("zip_cd",),
    ),
    Change(
        "archiving_job_replicated_as_deletes",
        "cust_cdc",
        """insert into cust_cdc select * replace ('d' as __op, epoch_ms(onset() + interval 3 hour) as __source_ts_ms,
            epoch(onset() + interval 3 hour)::bigint * 8 + 4 as __lsn)
        from cust_cdc where __op = 'c' and OPN_DT < '2024-01-01'""",
    ),
    Change(
        "new_grades_backdated_over_old",
        "rsk_grd_hist",
        "update rsk_grd_hist set EFF_DT = EFF_DT - 30 where EFF_DT >= onset()",
        ("eff_dt", "exp_dt"),
    ),
    Change(
        "default_probabilities_from_the_wrong_grade",
        "rsk_grd_hist",
        "update rsk_grd_hist set PD_12M = 0.015 where RSK_GRD = 'R4' and CUR_FLG = 'Y' and CUST_NO % 2 = 0",
        ("pd_12m", "rsk_grd"),
    ),
    Change("balances_frozen", "ln_mstr", f"create or replace table ln_mstr as {loans_as_of('onset()')}"),
    Change(
        "rates_rounded_by_a_cast",
        "ln_mstr",
        "update ln_mstr set INT_RT = round(INT_RT) where __source_ts_ms >= epoch_ms(onset())",
        ("int_rt",),
    ),
    Change(
        "new_loans_not_captured",
        "ln_mstr",
        "delete from ln_mstr where ORIG_DT >= onset()",
    ),
    Change(
        "payment_file_posted_twice",
        "ln_pmt",
        """insert into ln_pmt select * replace (PMT_ID + 500000 as PMT_ID)
        from ln_pmt where POST_TS::date = onset() and CHNL_CD = 'ACH'""",
    ),
    Change(
        "interest_and_principal_swapped_online",
        "ln_pmt",
        "update ln_pmt set PRIN_AMT = INT_AMT, INT_AMT = PRIN_AMT where POST_TS >= onset() and CHNL_CD = 'WEB'",
        ("prin_amt", "int_amt"),
    ),
    Change(
        "closed_month_lost_its_fees",
        "ln_pmt",
        "update ln_pmt set PMT_AMT = PMT_AMT - FEE_AMT, FEE_AMT = 0 where month(POST_TS) = 3",
        ("fee_amt", "pmt_amt"),
    ),
    Change("charge_offs_truncated", "ln_chg_off", "delete from ln_chg_off where CO_DT < onset() - interval 30 day"),
    Change(
        "clearing_file_not_applied",
        "crd_txn",
        "update crd_txn set STL_DT = null, STL_AMT = null where STL_DT >= onset()",
        ("stl_dt", "stl_amt"),
    ),
    Change(
        "card_numbers_unmasked",
        "crd_txn",
        """update crd_txn set PAN_MSK = replace(PAN_MSK, '********', '00000000')
        where AUTH_TS >= onset() and POS_MD = 'ECOM'""",
        ("pan_msk",),
    ),
    Change(
        "processor_moved_to_local_time",
        "crd_txn",
        "update crd_txn set AUTH_TS = AUTH_TS - interval 4 hour where AUTH_TS >= onset()",
    ),
    Change(
        "debits_left_out_of_closing_balance",
        "sav_bal_dly",
        "update sav_bal_dly set CLS_BAL = OPN_BAL + CR_AMT where BUS_DT >= onset()",
        ("cls_bal", "dr_amt", "opn_bal"),
    ),
    Change(
        "accrual_restarted_mid_month",
        "sav_bal_dly",
        "update sav_bal_dly set ACCR_MTD = OPN_BAL * 0.031 / 365 where BUS_DT >= onset() and ACCT_NO % 4 = 0",
        ("accr_mtd",),
    ),
    Change(
        "one_rate_in_basis_points",
        "mkt_rt",
        "update mkt_rt set RT_PCT = RT_PCT * 100 where RT_DT >= onset() and IDX_CD = 'UST2Y'",
        ("rt_pct",),
    ),
    Change(
        "journals_out_of_balance",
        "gl_jrnl",
        """delete from gl_jrnl
        where POST_DT >= strftime(onset(), '%Y%m%d')::int and GL_ACCT = '410100' and BR_CD < '040'""",
    ),
    Change(
        "report_counts_declined_purchases",
        "rpt_crd_dly",
        "create or replace table rpt_crd_dly as "
        + MODELS["rpt_crd_dly"].replace("t.RESP_CD = '00'", "t.RESP_CD = '00' or t.AUTH_TS >= onset()"),
    ),
]

HARMLESS = [
    Change(
        "table_replicated_afresh",
        "ln_pmt",
        """update ln_pmt set _sdc_table_version = 2,
        _sdc_batched_at = greatest(_sdc_batched_at, onset() + interval 184 minute)""",
    ),
    Change("branch_listed_before_opening", "br_ref", "insert into br_ref values ('062', 'ROCKFORD', 'IL', 'WEST')"),
    Change("table_clustered", "crd_txn", "create or replace table crd_txn as from crd_txn order by CUST_NO, AUTH_TS"),
    Change(
        "one_late_fee_waived",
        "ln_pmt",
        """update ln_pmt set PRIN_AMT = PRIN_AMT + FEE_AMT, FEE_AMT = 0, _sdc_batched_at = onset() + interval 664 minute
        where PMT_ID = (select min(PMT_ID) from ln_pmt where FEE_AMT > 0 and POST_TS >= '2025-04-14')""",
    ),
]

WAREHOUSE = Warehouse(world, LOADED, MODELS, FAULTS, HARMLESS)

if __name__ == "__main__":
    main(WAREHOUSE)
