-- One row per input spelling and form to look up, in order of `preference`: the joined name, then its parts.
CREATE TABLE name_candidates AS
WITH spellings AS (
    SELECT DISTINCT
        replace(name_column, 'co_applicant_', '') AS kind,
        unnest(spellings) AS spelling
    FROM (SELECT list(DISTINCT COLUMNS('^(co_applicant_)?(last|first)_name$')) FROM applications) AS names
    UNPIVOT (spellings FOR name_column IN (COLUMNS(*)))
),

-- Most names are one ASCII word, and need no normalization.
classified AS (
    SELECT
        *,
        regexp_full_match(spelling, '[A-Za-z]{2,}') AS is_plain
    FROM spellings
),

-- The lists have no accents or apostrophes. Some letters are not a plain one plus an accent.
folded AS (
    SELECT
        kind,
        spelling,
        translate(strip_accents(upper(spelling)), 'ØŁĐÐ''’‘`´ʻʼ', 'OLDD') AS letters,
        replace(replace(replace(replace(letters, 'ẞ', 'SS'), 'Æ', 'AE'), 'Œ', 'OE'), 'Þ', 'TH') AS latin
    FROM classified
    -- A hashed or masked name is excluded, since its fragments may be on a list.
    -- The same holds for an encoding error: a replacement character, or UTF-8 decoded as Windows-1252.
    WHERE
        NOT is_plain
        AND NOT regexp_matches(spelling, '\d[A-Za-z]+\d|^[A-Za-z]*\*\*')
        AND NOT regexp_matches(spelling, '\pL\?|\?\pL|\x{FFFD}|ï¿½|[ÃÄÅ][^\x00-\x7F\xC0-\xFF]|á[º»]')
),

stripped AS (
    SELECT
        kind,
        spelling,
        trim(regexp_replace(latin, '[^A-Z]+', ' ', 'g')) AS words,
        regexp_replace(words, '^(MR|MRS|MS|MISS|MX|DR|PROF|REV) ', '') AS untitled,
        regexp_replace(untitled, '( (JR|SR|II|III|IV|M ?D|PH ?D|DDS|ESQ|ND|RD|TH))+\b', '', 'g') AS unsuffixed,
        -- Remove initials, except the O of O Brien and the D of D Angelo.
        trim(regexp_replace(unsuffixed, '\b[A-CE-NP-Z]\b ?|\b[OD]$', '', 'g')) AS name
    FROM folded
),

-- A part is a word with the particles before it. It is tried with them, and then without.
split_names AS (
    SELECT
        kind,
        spelling,
        [name] || flatten(list_transform(
            regexp_extract_all(
                name, '((DE|DEL|DELLA|DI|DA|DOS|DU|LA|LAS|LOS|VAN|VON|DER|DEN|EL|AL|ST|MC|MAC|O|D) )*[A-Z]+'
            ),
            LAMBDA part: [part, regexp_extract(part, '[A-Z]+$')]
        )) AS forms
    FROM stripped
)

SELECT
    kind,
    spelling,
    1 AS preference,
    upper(spelling) AS name
FROM classified
WHERE is_plain
UNION ALL
SELECT
    kind,
    spelling,
    generate_subscripts(forms, 1) AS preference,
    replace(unnest(forms), ' ', '') AS name
FROM split_names;
