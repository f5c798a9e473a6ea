Require Import Reals Lia ZArith List String Psatz FMapAVL MSets.
