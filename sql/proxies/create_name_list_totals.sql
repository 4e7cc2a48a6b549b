-- One row per name list, with its number of persons by group, including its "all other names" row.
CREATE TABLE name_list_totals AS
SELECT
    list,
    sum(count)::DOUBLE AS count,
    sum(round(count * pct_white)::BIGINT) / 100 AS white,
    sum(round(count * pct_black)::BIGINT) / 100 AS black,
    sum(round(count * pct_hispanic)::BIGINT) / 100 AS hispanic,
    sum(round(count * pct_api)::BIGINT) / 100 AS api,
    sum(round(count * pct_aian)::BIGINT) / 100 AS aian,
    sum(round(count * pct_multiracial)::BIGINT) / 100 AS multiracial
FROM name_lists
GROUP BY list;
