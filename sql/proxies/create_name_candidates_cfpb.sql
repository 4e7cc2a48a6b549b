-- One row per input surname and form to look up, by the steps of CFPB's scripts. Accents are kept, and spaces are
-- removed from compound names. The SQL linter cannot parse a lambda of two parameters.
CREATE TABLE name_candidates AS
WITH spellings AS (
    SELECT last_name AS spelling FROM applications
    UNION
    SELECT co_applicant_last_name AS spelling FROM applications
),

cleaned AS (
    SELECT
        spelling,
        replace(regexp_replace(' ' || lower(spelling) || ' ', '[0-9,.{}\\`"]', ' ', 'g'), '''', '') AS spaced,
        list_reduce(  -- noqa: PRS
            ['jr', 'sr', 'ii', 'iii', 'iv', 'dds', 'md', 'phd'],
            LAMBDA text, suffix: replace(text, ' ' || suffix || ' ', ' '),
            spaced
        ) AS unsuffixed,
        -- surname_parser.do removes the first initial, with both its spaces, until none matches. So "Smith, J R" is
        -- smith, and "A B Smith" is bsmith. The number of spaces bounds the number of passes.
        list_reduce(
            string_split(unsuffixed, ' '), LAMBDA text, word: regexp_replace(text, ' [a-ce-np-z] ', ''), unsuffixed
        ) AS uninitialled,
        -- Stata's word() skips the empty part between two hyphens.
        regexp_extract_all(upper(replace(uninitialled, ' ', '')), '[^-]+')[:2] AS forms
    FROM spellings
)

SELECT
    'last_name' AS kind,
    spelling,
    generate_subscripts(forms, 1) AS preference,
    unnest(forms) AS name
FROM cleaned;
