-- One row per row of `applications`, with the probabilities that the input supplied.
-- A row's probabilities are NULL together, so that of the attribute's first group tells whether it has any.
CREATE VIEW scored AS
SELECT
    *,
    NULL::VARCHAR AS name_fallback,
    if(list_count([*COLUMNS('^(p_white|p_male)$')]) = 0, 'none', 'supplied')::NAMES_USED AS names_used
FROM unmatched_applications;
