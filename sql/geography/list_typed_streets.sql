-- The typed streets that can be matched and are not standardized yet.
SELECT DISTINCT
    street,
    may_have_city
FROM typed_addresses
ANTI JOIN standard_streets USING (street, may_have_city)
WHERE failure IS NULL
