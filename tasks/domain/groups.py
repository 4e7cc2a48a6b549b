"""The groups that are compared. A group's index here is its index in every array of groups."""

RACES = ("white", "black", "hispanic", "api", "aian", "multiracial")
SEXES = ("male", "female", "joint")
AGES = ("under_62", "62_and_over")
OLDER_GROUP_MIN_AGE, MAX_AGE = 62, 125  # years: the start of the older group, and the highest possible age
GROUPS = {"race": RACES, "sex": SEXES, "age": AGES}  # the first of each is the default reference group

# Codes that take the place of a reported group's index.
UNREPORTED = -1
NON_NATURAL_PERSON = -2  # these rows are deleted before any analysis

GROUP_LABELS = {
    "white": "White",
    "black": "Black",
    "hispanic": "Hispanic",
    "api": "Asian/Pacific Islander",
    "aian": "American Indian/Alaska Native",
    "multiracial": "Multiracial",
    "male": "Male",
    "female": "Female",
    "joint": "Joint",
    "under_62": "Under 62",
    "62_and_over": "62 and over",
}
# The groups' members, as the subject of a sentence.
MEMBER_LABELS = (
    {group: f"{GROUP_LABELS[group]} applicants" for group in RACES}
    | {group: f"{group} applicants" for group in ("multiracial", *SEXES)}
    | {"under_62": "applicants under 62", "62_and_over": "applicants aged 62 and over"}
)
