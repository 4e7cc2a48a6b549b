-- The columns of `scored`, with no rows.
SELECT * FROM scored  -- noqa: AM04
WHERE FALSE;
