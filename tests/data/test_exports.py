"""Made-up counts under the headers of public exports."""

import pytest
from numpy.testing import assert_array_equal

import epijax as ej

NEW, TOTAL = (1200, 2500, 4100), (1200, 3700, 7800)
DAYS = ("2022-01-13", "2022-01-14", "2022-01-15")
SATURDAYS = ("2022-01-01", "2022-01-08", "2022-01-15")
SUNDAYS = ("2022-01-02", "2022-01-09", "2022-01-16")


def export(header, *rows, dates=DAYS):
    """Each of the `rows` on each of the dates."""
    filled = [
        row.format(date=date, new=new, total=total, day=int(date[-2:]), at=at + 1)
        for row in rows
        for at, (date, new, total) in enumerate(zip(dates, NEW, TOTAL, strict=True))
    ]
    return "\n".join([header, *filled])


OWID = export(
    "country,date,total_cases,new_cases,new_cases_smoothed,total_cases_per_million,total_deaths,new_deaths,"
    "excess_mortality_cumulative,hosp_patients,weekly_hosp_admissions,stringency_index,total_tests,"
    "positive_rate,people_vaccinated,code,continent,population,median_age,diabetes_prevalence",
    "Namibia,{date},{total},{new},1.5,0.125,{at},1,-3.8724,{new},,11.11,,0.1,{total},NAM,Africa,2500000,22.1,4.2",
    "World,{date},{total},{new},1.5,0.125,{at},1,,,,,,,{total},OWID_WRL,,8000000000,30.2,9.8",
)
OLDER_OWID = export(
    "iso_code,continent,location,date,total_cases,new_cases,total_deaths,icu_patients,tests_units,population",
    "NAM,Africa,Namibia,{date},{total}.0,{new}.0,{at}.0,{at}.0,tests performed,2500000.0",
    "OWID_WRL,,World,{date},{total}.0,{new}.0,{at}.0,,,8000000000.0",
)
GRAPHER = export(
    "Entity,Code,Day,Daily new confirmed cases of COVID-19",
    "Namibia,NAM,{date},{new}",
    "Africa,,{date},{new}",
)
WHO = "\ufeff" + export(
    "Date_reported,Country_code,Country,WHO_region,New_cases,Cumulative_cases,New_deaths,Cumulative_deaths",
    "{date},NA,Namibia,AFR,{new},{total},,0",
    "{date},AO,Angola,AFR,{new},{total},1,{at}",
    dates=SUNDAYS,
)
FLUNET = export(
    "WHOREGION,FLUSEASON,HEMISPHERE,ITZ,COUNTRY_CODE,COUNTRY_AREA_TERRITORY,ISO_WEEKSTARTDATE,ISO_YEAR,ISO_WEEK,"
    "MMWR_WEEKSTARTDATE,MMWR_YEAR,MMWR_WEEK,ORIGIN_SOURCE,SPEC_PROCESSED_NB,SPEC_RECEIVED_NB,AH1N12009,AH3,"
    "INF_A,BYAM,INF_B,INF_ALL,INF_NEGATIVE,RSV,WCR_COMMENT,ISO2,ISOYW,MMWRYW",
    *(
        f"EUR,NH,NH,FLU_NRT_EUR,{place},{{date}},2022,{{at}},2022-01-0{{at}},2022,{{at}},{source},9000,9000,"
        f"2,3,5,0,1,{count},800,4,,{place[:2]},20220{{at}},20220{{at}}"
        for place in ("NOR,Norway", "FIN,Finland")
        for source, count in (("SENTINEL", "{new}"), ("NONSENTINEL", 7))
    ),
    dates=("2022-01-03", "2022-01-10", "2022-01-17"),
)
ECDC_DAILY = export(
    "dateRep,day,month,year,cases,deaths,countriesAndTerritories,geoId,countryterritoryCode,popData2019,"
    "continentExp,Cumulative_number_for_14_days_of_COVID-19_cases_per_100000",
    "{day}/01/2022,{day},1,2022,{new},0,Namibia,NA,NAM,2500000,Africa,1.853",
    "{day}/01/2022,{day},1,2022,{new},0,South_Africa,ZA,ZAF,59000000,Africa,",
)
ECDC_WEEKLY = export(
    "country,country_code,continent,population,indicator,weekly_count,year_week,rate_14_day,cumulative_count,"
    "source,note",
    *(
        f'{place},Europe,9000000,{counts},2022-0{{at}},1.25,{{total}},"Epidemic intelligence, national data",'
        for place in ("Austria,AUT", "EU/EEA (total),")
        for counts in ("deaths,{at}", "cases,{new}")
    ),
)
ERVISS = export(
    "survtype,countryname,yearweek,pathogen,pathogentype,pathogensubtype,indicator,age,value",
    *(
        f"primary care sentinel,{country},2022-W0{{at}},{pathogen},{pathogen},total,{rest}"
        for country in ("Austria", "EU/EEA")
        for pathogen, count in (("Influenza", "{new}"), ("RSV", 3))
        for rest in ("positivity,total,12.5", f"detections,total,{count}", "tests,total,9000")
    ),
)
NHSN = export(
    "Week Ending Date,Geographic aggregation,Number of Inpatient Beds,"
    "Total Patients Hospitalized with Influenza,"
    "Total COVID-19 Admissions,Total Influenza Admissions,Percent Inpatient Beds Occupied",
    *(f'{{date}},{place},"15,000.5","{{total:,}}",9,"{{new:,}}",75.3' for place in ("AL", "Region 4", "USA")),
    dates=SATURDAYS,
)
NHSN_API = export(
    "weekendingdate,jurisdiction,numinptbeds,totalconffluhosppats,totalconfc19newadm,totalconfflunewadm,"
    "totalconfflunewadmper100k,respseason",
    *(
        f"{{date}}T00:00:00.000,{place},15000.5,{{total}}.0,9.0,{{new}}.0,0.59,2021-2022"
        for place in ("AL", "USA")
    ),
    dates=SATURDAYS,
)
EXPORTS = {
    "OWID": (OWID, [], ("Namibia", "World"), DAYS[-1]),
    "older OWID": (OLDER_OWID, [], ("Namibia", "World"), DAYS[-1]),
    "grapher": (GRAPHER, [], ("Namibia", "Africa"), DAYS[-1]),
    "WHO": (WHO, [], ("NA", "AO"), SUNDAYS[-1]),
    "FluNet": (
        FLUNET,
        [
            ("--date-column", {"date_column": "ISO_WEEK"}),
            ("'INF_ALL'.*--column", {"column": "INF_ALL"}),
            ("--where ORIGIN_SOURCE=SENTINEL", {"where": {"ORIGIN_SOURCE": "SENTINEL"}}),
            ("--counts new", {"counts": "new"}),
        ],
        ("NOR", "FIN"),
        "2022-01-23",
    ),
    "ECDC daily": (ECDC_DAILY, [("--counts new", {"counts": "new"})], ("Namibia", "South_Africa"), DAYS[-1]),
    "ECDC weekly": (
        ECDC_WEEKLY,
        [("--weeks", {"weeks": "iso"})],
        ("Austria", "EU/EEA (total)"),
        "2022-01-23",
    ),
    "ERVISS": (
        ERVISS,
        [
            ("--where pathogen=Influenza", {"where": {"pathogen": "Influenza"}}),
            ("--counts", {"counts": "new"}),
        ],
        ("Austria", "EU/EEA"),
        "2022-01-23",
    ),
    "NHSN": (
        NHSN,
        [("--column", {"column": "Total Influenza Admissions"})],
        ("AL", "Region 4", "USA"),
        SATURDAYS[-1],
    ),
    "NHSN API": (NHSN_API, [("--column", {"column": "totalconfflunewadm"})], ("AL", "USA"), SATURDAYS[-1]),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_message_names_the_option_that_leads_on_to_the_counts(read_text, name):
    text, steps, regions, last = EXPORTS[name]
    options = {}
    for message, option in steps:
        with pytest.raises(ej.InputError, match=message):
            read_text(text, **options)
        options |= option
    panel = read_text(text, **options)
    assert (panel.regions, str(panel.dates[-1].date())) == (regions, last)
    assert_array_equal(panel.counts().values, [NEW] * len(regions))


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (OWID, "hosp_patients"),
        (NHSN, "Total Patients Hospitalized with Influenza"),
        (NHSN_API, "totalconffluhosppats"),
    ],
    ids=["OWID", "NHSN", "NHSN API"],
)
def test_patients_in_hospital_are_current_counts(read_text, text, column):
    assert read_text(text, column=column).series[column].kind == "current"


def test_an_indicators_kind_is_that_of_the_column(read_text):
    panel = read_text(ECDC_WEEKLY, weeks="iso", column=["cumulative_count", "cases"])
    assert (panel.series["cases"].kind, panel.population[0]) == ("cumulative", 9_000_000)
    assert_array_equal(panel.counts().values[0], NEW)


def test_rates_by_age_are_not_added_up(read_text):
    ages = {"0-4": 80.5, "65+": 10.5, "total": 30.5}
    rows = (f"syndromic,Austria,2022-W0{{at}},ILIconsultationrate,{age},{rate}" for age, rate in ages.items())
    text = export("survtype,countryname,yearweek,indicator,age,value", *rows)
    with pytest.raises(ej.InputError, match=r"--by age.*--where age=total"):
        read_text(text)
    assert_array_equal(read_text(text, by="age", counts="new").counts().values, [[30.5] * 3])
