<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="product_ridge">
    <listOfCompartments>
      <compartment id="compartment" size="1" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="state_A" compartment="compartment" initialConcentration="990" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="state_B" compartment="compartment" initialConcentration="10" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="state_C" compartment="compartment" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="total" value="1000" constant="true"/>
      <parameter id="k1" value="0.4" constant="true"/>
      <parameter id="s" value="1" constant="true"/>
      <parameter id="k2" value="0.1" constant="true"/>
    </listOfParameters>
    <listOfReactions>
      <reaction id="A_to_B" reversible="false">
        <listOfReactants>
          <speciesReference species="state_A" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="state_B" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <divide/>
              <apply>
                <times/>
                <ci> k1 </ci>
                <ci> s </ci>
                <ci> state_A </ci>
                <ci> state_B </ci>
              </apply>
              <ci> total </ci>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="B_to_C" reversible="false">
        <listOfReactants>
          <speciesReference species="state_B" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="state_C" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <times/>
              <ci> k2 </ci>
              <ci> state_B </ci>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
