-- The lowest digests of each source's decided rows. The high bits hash the id, so its rows are sampled together.
-- The low `loan_bits` distinguish loans of different lenders or years that have the same id.
-- A digest above its source's entry in `cutoffs` cannot enter the sample.
WITH row_hashes AS (
    SELECT
        source,
        (hash(application_id) >> $loan_bits::UBIGINT) << $loan_bits::UBIGINT AS id_hash,
        hash(year, county, tract, zip, status) % (1::UBIGINT << $loan_bits::UBIGINT) AS loan_hash
    FROM normalized_rows
    WHERE list_contains($decided::TINYINT[], status) AND application_id <> ''
)

SELECT
    source,
    min(id_hash | loan_hash, $size) AS digests
FROM row_hashes
WHERE id_hash <= ($cutoffs::UBIGINT[])[source + 1]
GROUP BY source;
