SELECT DISTINCT
    street,
    FALSE AS may_have_city
FROM address_ranges
