-- The rows of the index files.
CREATE TABLE address_ranges (
    zip INTEGER,
    street VARCHAR,
    number_prefix VARCHAR,
    low_number BIGINT,
    high_number BIGINT,
    parity TINYINT,
    block_group BIGINT,
    vintage SMALLINT
);

-- One row per distinct street text, published or typed, with its standard components.
CREATE TABLE standard_streets (
    street VARCHAR,
    may_have_city BOOLEAN,
    predirection VARCHAR,
    name VARCHAR,
    suffix VARCHAR,
    postdirection VARCHAR,
    county_name VARCHAR,
    identifiers VARCHAR
);

-- Keys for the start and the end of a text, which one character separates if its length is `key_length`. One edit
-- changes at most one of them, so two texts that are one edit apart share a key at the length of either.
-- The end is the longer part, since many streets have the same suffix.
CREATE MACRO list_blocking_keys(search_key, key_length) AS [  -- noqa: CP05
    hash(key_length, 'start', left(search_key, key_length // 4)),
    hash(key_length, 'end', right(search_key, key_length - key_length // 4 - 1))
];
